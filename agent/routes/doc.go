// Package routes has no code of its own. Each package below it serves one subject
// of the HTTP API, and agent.Routes lists them. The tests here call them together.
package routes
