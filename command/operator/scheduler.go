package operator

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var schedulerGetCommand = &cli.Command{
	Name:     "operator scheduler get-config",
	Synopsis: "Show the scheduler's settings",
	New:      func() cli.Runner { return new(schedulerGet) },
}

type schedulerGet struct{ data cli.DataFlags }

func (o *schedulerGet) Flags(f *cli.FlagSet) { o.data.Flags(f) }

func schedulerConfig(c *cli.Call) (*api.SchedulerConfigurationResponse, error) {
	reply, _, err := c.Client.Operator().SchedulerGetConfiguration(c.Query(""))
	if err != nil {
		return nil, cli.Failf("Error querying scheduler configuration: %w", err)
	} else if reply.SchedulerConfig == nil {
		return nil, cli.Failf("Error querying scheduler configuration: the reply holds none")
	}
	return reply, nil
}

func (o *schedulerGet) Run(c *cli.Call, _ []string) error {
	reply, err := schedulerConfig(c)
	if err != nil {
		return err
	}
	if o.data.Wanted() {
		return o.data.Print(c, reply)
	}
	config := reply.SchedulerConfig
	var pairs format.Pairs
	pairs.Add("Scheduler Algorithm", config.SchedulerAlgorithm)
	pairs.Add("Memory Oversubscription", config.MemoryOversubscriptionEnabled)
	pairs.Add("Reject Job Registration", config.RejectJobRegistration)
	pairs.Add("Pause Eval Broker", config.PauseEvalBroker)
	pairs.Add("Preemption System Scheduler", config.PreemptionConfig.SystemSchedulerEnabled)
	pairs.Add("Preemption Service Scheduler", config.PreemptionConfig.ServiceSchedulerEnabled)
	pairs.Add("Preemption Batch Scheduler", config.PreemptionConfig.BatchSchedulerEnabled)
	pairs.Add("Preemption SysBatch Scheduler", config.PreemptionConfig.SysBatchSchedulerEnabled)
	pairs.Add("Modify Index", config.ModifyIndex)
	c.Println(pairs.String())
	return nil
}

var schedulerSetCommand = &cli.Command{
	Name:     "operator scheduler set-config",
	Synopsis: "Change the scheduler's settings",
	Help:     "Only the settings that are given change. Turn one off with =false.",
	New:      func() cli.Runner { return new(schedulerSet) },
}

type schedulerSet struct {
	algorithm  string
	checkIndex uint64
}

type schedulerSwitch struct {
	flag, help string
	setting    *bool
}

func schedulerSwitches(config *api.SchedulerConfiguration) []schedulerSwitch {
	preempt := &config.PreemptionConfig
	return []schedulerSwitch{
		{"memory-oversubscription", "Let tasks use memory up to their memory_max.", &config.MemoryOversubscriptionEnabled},
		{"reject-job-registration", "Refuse to register, dispatch or scale jobs.", &config.RejectJobRegistration},
		{"pause-eval-broker", "Stop scheduling; evaluations wait.", &config.PauseEvalBroker},
		{"preempt-batch-scheduler", "Let batch jobs evict jobs of lower priority.", &preempt.BatchSchedulerEnabled},
		{"preempt-service-scheduler", "Let service jobs evict jobs of lower priority.", &preempt.ServiceSchedulerEnabled},
		{"preempt-sysbatch-scheduler", "Let sysbatch jobs evict jobs of lower priority.", &preempt.SysBatchSchedulerEnabled},
		{"preempt-system-scheduler", "Let system jobs evict jobs of lower priority.", &preempt.SystemSchedulerEnabled},
	}
}

func (o *schedulerSet) Flags(f *cli.FlagSet) {
	f.Uint64(&o.checkIndex, "check-index=<index>", "Change nothing unless the settings have this modify index.")
	f.String(&o.algorithm, "scheduler-algorithm=<name>", `"binpack" fills nodes one by one; "spread" evens out their load.`).
		Completes(cli.CompleteWords("binpack", "spread"))
	for _, s := range schedulerSwitches(&api.SchedulerConfiguration{}) {
		f.Bool(s.setting, s.flag, s.help)
	}
}

func (o *schedulerSet) Run(c *cli.Call, _ []string) error {
	reply, err := schedulerConfig(c)
	if err != nil {
		return err
	}
	config := reply.SchedulerConfig
	if c.Flags.Given("check-index") && o.checkIndex != config.ModifyIndex {
		return cli.Failf("Error performing check index set: check-index %d does not match current state value %d", o.checkIndex, config.ModifyIndex)
	}
	setIfGiven(c, "scheduler-algorithm", &config.SchedulerAlgorithm, api.SchedulerAlgorithm(o.algorithm))
	for _, s := range schedulerSwitches(config) {
		setIfGiven(c, s.flag, s.setting, c.Flags.IsOn(s.flag))
	}
	result, _, err := c.Client.Operator().SchedulerCASConfiguration(config, c.Write(""))
	if err != nil {
		return cli.Failf("Error setting scheduler configuration: %w", err)
	} else if !result.Updated {
		return cli.Failf("Someone else changed the scheduler configuration meanwhile; try again")
	}
	c.Println("Scheduler configuration updated!")
	return nil
}
