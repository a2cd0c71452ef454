package model

import (
	"iter"
	"net"
	"slices"
	"strconv"
)

// DefaultNetwork is the host network of ports that name none.
const DefaultNetwork = "default"

// Resources is what the scheduler gave one allocation.
type Resources struct {
	Tasks  map[string]TaskResources
	DiskMB int64
	Ports  []Port `json:",omitempty"`
	// Peak, if set, is reserved in place of the sum of Tasks, which do not all run
	// at the same time. Tasks may then have cores in common.
	Peak Peak `json:",omitzero" since:"2"`
}

// Peak is the most that an allocation's tasks use at one time.
type Peak struct {
	CPU      int64
	MemoryMB int64
}

// TaskResources is one task's share. With Cores set, CPU is their sum in MHz.
type TaskResources struct {
	CPU         int64
	Cores       []uint16 `json:",omitempty"`
	MemoryMB    int64
	MemoryMaxMB int64 `json:",omitempty"`
}

// Port is a host port that an allocation holds.
type Port struct {
	Label       string
	Value       int
	To          int `json:",omitempty"`
	HostIP      string
	HostNetwork string
	Static      bool `json:",omitempty"`
	// Shared ports (ignore_collision) may have several holders.
	Shared bool `json:",omitempty"`
	// Task is set for a port from a task's deprecated network block.
	Task string `json:",omitempty"`
}

// HostPort is a port on one address.
type HostPort struct {
	IP   string
	Port int
}

// HostPort is the address that the port occupies.
func (p Port) HostPort() HostPort { return HostPort{p.HostIP, p.Value} }

// There are two kinds of resource. An amount is divisible and only added up. A
// token is one thing, such as a core or a port, that has one holder at a time.

// Dimension is an index into Amounts.
type Dimension int

// The dimensions. A node that is short in several is reported for the first.
const (
	AllocSlots Dimension = iota
	CPUMHz
	MemoryMB
	DiskMB
	Dimensions // the number of them
)

// Amounts is a quantity in each dimension.
type Amounts [Dimensions]int64

// Add adds other, or subtracts it if sign is -1.
func (a *Amounts) Add(other Amounts, sign int) {
	for dimension, amount := range other {
		a[dimension] += int64(sign) * amount
	}
}

// TokenKind says what sort of thing a Token is.
type TokenKind int32

// The kinds of token.
const (
	TokenCore TokenKind = iota // Number is the core's ID
	TokenPort                  // Name is the IP address, and Number the port
	TokenDisk                  // Name is the ID of the allocation whose directory it is; only clients count these
	tokenKinds
)

// Token is an exclusive resource of a node. Number is separate from Name so that
// a search for a free port or core formats no strings.
type Token struct {
	Kind   TokenKind
	Number int32
	Name   string
}

// CoreToken returns the token for a CPU core.
func CoreToken(core uint16) Token { return Token{Kind: TokenCore, Number: int32(core)} }

// Token returns the token for the port.
func (p HostPort) Token() Token { return Token{Kind: TokenPort, Name: p.IP, Number: int32(p.Port)} }

// String names the token in a message, as in "port 10.0.0.1:80".
func (t Token) String() string {
	switch number := strconv.Itoa(int(t.Number)); t.Kind {
	case TokenCore:
		return "core " + number
	case TokenPort:
		return "port " + net.JoinHostPort(t.Name, number)
	}
	return "disk " + t.Name
}

// Amounts is the peak, or else the sum of the tasks' shares. The allocation itself takes one slot.
func (r *Resources) Amounts() Amounts {
	if r.Peak != (Peak{}) {
		return Amounts{AllocSlots: 1, CPUMHz: r.Peak.CPU, MemoryMB: r.Peak.MemoryMB, DiskMB: r.DiskMB}
	}
	sum := Amounts{AllocSlots: 1, DiskMB: r.DiskMB}
	for _, task := range r.Tasks {
		sum[CPUMHz] += task.CPU
		sum[MemoryMB] += task.MemoryMB
	}
	return sum
}

// Tokens yields the ports and then the cores, always in the same order. With
// each it yields whether the allocation would start beside another holder.
func (r *Resources) Tokens() iter.Seq2[Token, bool] {
	return func(yield func(token Token, shared bool) bool) {
		for _, port := range r.Ports {
			if !yield(port.HostPort().Token(), port.Shared) {
				return
			}
		}
		var withCores []string
		for name, task := range r.Tasks {
			if len(task.Cores) > 0 {
				withCores = append(withCores, name)
			}
		}
		slices.Sort(withCores)
		var yielded []uint16
		for _, name := range withCores {
			for _, core := range r.Tasks[name].Cores {
				if slices.Contains(yielded, core) {
					continue
				}
				if yielded = append(yielded, core); !yield(CoreToken(core), false) {
					return
				}
			}
		}
	}
}

// HoldsResources reports whether the allocation counts in its node's Usage,
// and so whether a successor has to wait for it. Being unwanted frees nothing.
func (a *Allocation) HoldsResources() bool {
	return !a.Released()
}
