package service

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// address has no host if the service's port is none of the node's.
type address struct {
	host string
	port int
}

// networks are those on which a service may be reached.
type networks struct {
	// task holds the service, and is empty for the group.
	task  string
	ports []model.Port
	// driver is nil unless the driver gave the task a network.
	driver             *driver.Address
	allocIP, allocIPv6 string
}

// networks takes the driver's network from the named task, which may be empty.
func (a *allocation) networks(view provide.View, owner, named string) networks {
	s := networks{task: owner, ports: view.Alloc.Resources.Ports, driver: view.Tasks[named].Address}
	if network := a.Granted("").Network; network != nil {
		s.allocIP = network.IP
	}
	if status := a.published().Network; status != nil {
		s.allocIPv6 = status.AddressIPv6
	}
	return s
}

func (s networks) find(mode, custom, label string) (address, error) {
	if mode == model.AddressAuto && custom == "" && s.task != "" && s.driver != nil && s.driver.Advertise {
		mode = model.AddressDriver
	}
	switch mode {
	case model.AddressDriver:
		if s.driver == nil {
			return s.inside(s.allocIP, label, `address_mode "driver" needs a task whose driver gives it a network`)
		} else if port, mapped := s.driver.Ports[label]; mapped {
			return address{s.driver.IP, port}, nil
		}
		return s.inside(s.driver.IP, label, "the task's driver gave it no IP address")
	case model.AddressAlloc:
		return s.inside(s.allocIP, label, `address_mode "alloc" needs a bridge or CNI network`)
	case model.AddressAllocIPv6:
		return s.inside(s.allocIPv6, label, `address_mode "alloc_ipv6" needs a CNI network with IPv6`)
	}
	port, err := s.port(label)
	if mode == model.AddressAuto {
		port.HostIP = cmp.Or(custom, port.HostIP)
	}
	return address{port.HostIP, port.Value}, err
}

// inside is an address on a network of the allocation's own.
func (s networks) inside(ip, label, ifNone string) (address, error) {
	if ip == "" {
		return address{}, errors.New(ifNone)
	}
	port, err := s.port(label)
	if port.To > 0 {
		return address{ip, port.To}, err
	}
	return address{ip, port.Value}, err
}

// port takes a label, a number or nothing.
func (s networks) port(label string) (model.Port, error) {
	if label == "" {
		return model.Port{}, nil
	}
	for _, port := range s.ports {
		if port.Label == label && (port.Task == "" || port.Task == s.task) {
			return port, nil
		}
	}
	number, err := strconv.ParseUint(label, 10, 16)
	if err != nil || number == 0 {
		return model.Port{}, fmt.Errorf("there is no port %q", label)
	}
	return model.Port{Value: int(number)}, nil
}
