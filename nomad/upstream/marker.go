package upstream

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
)

// MarkerPath is the variable, in the default namespace, that holds a Marker. Upstream's own
// raft brings it to every server, and it is left out of Drover's state.
const MarkerPath = "drover/takeover"

// SavedSnapshot is the file, in a server's directory, where the command leaves a snapshot.
const SavedSnapshot = "drover-takeover.snap"

const markerItem = "marker"

// Marker is the consent that "migrate takeover" leaves in upstream's state, with what no snapshot has.
type Marker struct {
	// ID is new at each run of the command.
	ID   string
	Time time.Time
	// Servers are raft's servers at that time.
	Servers   []MarkedServer
	Autopilot api.AutopilotConfiguration
	// PausedBroker says that the command set PauseEvalBroker, which Drover unsets.
	PausedBroker bool
	// ACLsOff says that ACLs had been bootstrapped, and then switched off in the configuration.
	ACLsOff bool `json:",omitzero"`
}

// MarkedServer is one of upstream's servers. Its Name is the one in gossip, NODE.REGION.
type MarkedServer struct {
	ID, Name                  string
	RPCAddress, GossipAddress string
	Voter                     bool
	// Schedulers, if set, is what it had before the command set its num_schedulers to 0.
	Schedulers *api.SchedulerWorkerPoolArgs `json:",omitzero"`
}

// Items are those of the variable at MarkerPath.
func (m *Marker) Items() (api.VariableItems, error) {
	encoded, err := json.Marshal(m)
	return api.VariableItems{markerItem: string(encoded)}, err
}

// ParseMarker reads the items of the variable at MarkerPath.
func ParseMarker(items api.VariableItems) (*Marker, error) {
	marker := new(Marker)
	if err := json.Unmarshal([]byte(items[markerItem]), marker); err != nil {
		return nil, fmt.Errorf("the variable %s is not one that \"nomad migrate takeover\" wrote: %w", MarkerPath, err)
	}
	return marker, nil
}
