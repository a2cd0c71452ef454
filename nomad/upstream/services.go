package upstream

import "github.com/drover/drover/client/handover"

// readServicePrefix needs no record: upstream's client keeps none of its registrations.
func readServicePrefix(a *clientAlloc, alloc *handover.Alloc) error {
	alloc.ServicePrefix = "_nomad-task-" + a.id + "-"
	return nil
}

func readTaskAddress(t *clientTask, task *handover.Task) error {
	if task.Start == nil || len(t.local.DriverNetwork) <= 1 {
		return nil
	}
	network, err := decode[struct {
		IP            string
		PortMap       map[string]int
		AutoAdvertise bool
	}](&t.decoder, t.local.DriverNetwork)
	task.Start.IP, task.Start.Ports, task.Start.Advertise = network.IP, network.PortMap, network.AutoAdvertise
	return err
}
