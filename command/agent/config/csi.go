package config

// CSI configures CSI plugins and their volumes.
type CSI struct{}
