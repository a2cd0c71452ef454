package command

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("operator scheduler", "Examine and change the scheduler's settings")

var _ = register[schedulerGet](&command{
	name:     "operator scheduler get-config",
	synopsis: "Show the scheduler's settings",
})

type schedulerGet struct{ data dataFlags }

func (o *schedulerGet) flags(f *flagSet) { o.data.flags(f) }

func (c *call) schedulerConfig() (*api.SchedulerConfigurationResponse, error) {
	reply, _, err := c.client.Operator().SchedulerGetConfiguration(c.query(""))
	if err != nil {
		return nil, failf("Error querying scheduler configuration: %w", err)
	} else if reply.SchedulerConfig == nil {
		return nil, failf("Error querying scheduler configuration: the reply holds none")
	}
	return reply, nil
}

func (o *schedulerGet) run(c *call, _ []string) error {
	reply, err := c.schedulerConfig()
	if err != nil {
		return err
	}
	if o.data.wanted() {
		return o.data.print(c, reply)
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
	c.println(pairs.String())
	return nil
}

var _ = register[schedulerSet](&command{
	name:     "operator scheduler set-config",
	synopsis: "Change the scheduler's settings",
	help:     "Only the settings that are given change. Turn one off with =false.",
})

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

func (o *schedulerSet) flags(f *flagSet) {
	f.uint64(&o.checkIndex, "check-index=<index>", "Change nothing unless the settings have this modify index.")
	f.string(&o.algorithm, "scheduler-algorithm=<name>", `"binpack" fills nodes one by one; "spread" evens out their load.`).
		completes(completeWords("binpack", "spread"))
	for _, s := range schedulerSwitches(&api.SchedulerConfiguration{}) {
		f.bool(s.setting, s.flag, s.help)
	}
}

func (o *schedulerSet) run(c *call, _ []string) error {
	reply, err := c.schedulerConfig()
	if err != nil {
		return err
	}
	config := reply.SchedulerConfig
	if c.flags.given("check-index") && o.checkIndex != config.ModifyIndex {
		return failf("Error performing check index set: check-index %d does not match current state value %d", o.checkIndex, config.ModifyIndex)
	}
	takeIfGiven(c, "scheduler-algorithm", &config.SchedulerAlgorithm, api.SchedulerAlgorithm(o.algorithm))
	for _, s := range schedulerSwitches(config) {
		takeIfGiven(c, s.flag, s.setting, c.flags.isOn(s.flag))
	}
	result, _, err := c.client.Operator().SchedulerCASConfiguration(config, c.write(""))
	if err != nil {
		return failf("Error setting scheduler configuration: %w", err)
	} else if !result.Updated {
		return failf("Someone else changed the scheduler configuration meanwhile; try again")
	}
	c.println("Scheduler configuration updated!")
	return nil
}
