package transfer

import (
	"context"
	"fmt"
	"net/http"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
)

const (
	kindNamespace = "namespace"
	kindPool      = "node pool"
	kindScheduler = "scheduler configuration"

	schedulerPath = "operator/scheduler/configuration"
)

func namespaceRef(name string) Ref { return Ref{Kind: kindNamespace, Name: name} }

func namespacePath(name string) string { return "namespace/" + escape(name) }

func poolPath(name string) string { return "node/pool/" + escape(name) }

var namespaces = kind{
	name: kindNamespace, path: namespacePath,
	list: func(ctx context.Context, s *source) ([]Ref, error) {
		return listNames(ctx, s, kindNamespace, "namespaces", ledgerNamespace)
	},
	read: func(ctx context.Context, s *source, ref Ref) (*object, error) {
		namespace, err := get[api.Namespace](ctx, s.reader, "", namespacePath(ref.Name))
		if namespace == nil {
			return nil, err
		}
		return plainObject(ref, namespacePath(ref.Name), namespace, func(n api.Namespace) api.Namespace {
			n.CreateIndex, n.ModifyIndex = 0, 0
			return n
		}).refuseOn(validate.Namespace(namespace)), nil
	},
}

var nodePools = kind{
	name: kindPool, path: poolPath,
	list: func(ctx context.Context, s *source) ([]Ref, error) {
		return listNames(ctx, s, kindPool, "node/pools", api.NodePoolAll, api.NodePoolDefault)
	},
	read: func(ctx context.Context, s *source, ref Ref) (*object, error) {
		pool, err := get[api.NodePool](ctx, s.reader, "", poolPath(ref.Name))
		if pool == nil {
			return nil, err
		}
		return plainObject(ref, poolPath(ref.Name), pool, func(p api.NodePool) api.NodePool {
			p.CreateIndex, p.ModifyIndex = 0, 0
			return p
		}).refuseOn(validate.NodePool(pool)), nil
	},
}

var schedulerConfig = kind{
	name: kindScheduler,
	list: func(context.Context, *source) ([]Ref, error) { return []Ref{{Kind: kindScheduler}}, nil },
	read: readSchedulerConfig,
}

func (r *reader) scheduler(ctx context.Context) (api.SchedulerConfiguration, error) {
	answer, err := get[api.SchedulerConfigurationResponse](ctx, r, "", schedulerPath)
	return ptr.Deref(ptr.Deref(answer).SchedulerConfig), err
}

// placementSettings keeps the settings that affect placement. The others pause a
// cluster, which an operator may well have done to the source, so they are not copied.
func placementSettings(c api.SchedulerConfiguration) api.SchedulerConfiguration {
	return api.SchedulerConfiguration{
		SchedulerAlgorithm: c.SchedulerAlgorithm, PreemptionConfig: c.PreemptionConfig, MemoryOversubscriptionEnabled: c.MemoryOversubscriptionEnabled,
	}
}

func readSchedulerConfig(ctx context.Context, s *source, ref Ref) (*object, error) {
	config, err := s.scheduler(ctx)
	if err != nil {
		return nil, err
	}
	o := &object{Ref: ref, digest: digestOf(placementSettings(config))}
	if config.RejectJobRegistration || config.PauseEvalBroker {
		o.note(Warning, "the source rejects jobs or has paused scheduling; the target is not made to")
	}
	if config.NodeLimitForFeasibilityChecks != 0 {
		o.note(Warning, "Drover does not have NodeLimitForFeasibilityChecks")
	}
	var theirs api.SchedulerConfiguration
	o.find = func(ctx context.Context, t *target) (_ *targetState, err error) {
		theirs, err = t.scheduler(ctx)
		return &targetState{index: theirs.ModifyIndex, same: placementSettings(theirs) == placementSettings(config), builtIn: theirs.CreateIndex == theirs.ModifyIndex}, err
	}
	o.write = func(ctx context.Context, t *target, over *targetState) (uint64, error) {
		wanted := placementSettings(config)
		wanted.RejectJobRegistration, wanted.PauseEvalBroker = theirs.RejectJobRegistration, theirs.PauseEvalBroker
		var answer api.SchedulerSetConfigurationResponse
		index, err := t.put(ctx, "", fmt.Sprintf("%s?cas=%d", schedulerPath, over.index), wanted, &answer)
		if err == nil && !answer.Updated {
			err = errChangedMeanwhile
		}
		return index, err
	}
	return o.refuseOn(validate.SchedulerAlgorithm(config.SchedulerAlgorithm)), nil
}

var errChangedMeanwhile = &requestError{"target", http.StatusConflict, "has locked it, or changed it just now"}
