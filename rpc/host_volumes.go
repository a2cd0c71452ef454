package rpc

import "github.com/drover/drover/model"

// A node serves these. The first returns the volume as the node offers it.
const (
	OfferHostVolume  Method[model.DynamicVolume, model.HostVolume] = "host-volume/offer"
	RemoveHostVolume Method[model.DynamicVolume, struct{}]         = "host-volume/remove"
)
