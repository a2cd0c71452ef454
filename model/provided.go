package model

import "github.com/hashicorp/nomad/api"

// Provided is the part of an Observation that tells of what the client has set
// up around the tasks. Its lists are replaced, never changed.
type Provided struct {
	Network  *api.AllocNetworkStatus `json:",omitempty"`
	Services []ServiceInstance       `json:",omitempty"`
}
