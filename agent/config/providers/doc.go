// Package providers declares the agent configuration of the client's providers,
// one file for each: its settings, their defaults and their keys.
package providers
