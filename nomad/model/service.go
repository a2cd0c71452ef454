package model

// ServiceInstance is one allocation's registration of a service with the nomad provider.
type ServiceInstance struct {
	ID   string
	Name string
}
