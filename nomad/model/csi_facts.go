package model

// CSIFacts is what a node says about the CSI plugins that run on it.
type CSIFacts struct{}
