package events

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/events"
)

func topicPermission(topic api.Topic) httpapi.Permission {
	switch topic {
	case api.TopicJob, api.TopicEvaluation, api.TopicDeployment, api.TopicAllocation:
		return perm.ReadJob
	case api.TopicService:
		return perm.ReadServices
	case api.TopicNode:
		return perm.NodeRead
	case api.TopicNodePool:
		return perm.PoolRead
	}
	return perm.Management
}

// maySubscribe needs the permission of each topic that is named. For "*", that of any one topic is enough.
func maySubscribe(c *httpapi.Caller, namespace string, topics []string) bool {
	follows := func(topic api.Topic) bool {
		p := topicPermission(topic)
		if p.Scope == httpapi.ScopeNamespace {
			return c.MayList(p, namespace)
		}
		return c.MaySomewhere(p)
	}
	for _, text := range topics {
		if topic, _, _ := strings.Cut(text, ":"); api.Topic(topic) != api.TopicAll && !follows(api.Topic(topic)) {
			return false
		}
	}
	return slices.ContainsFunc([]api.Topic{api.TopicJob, api.TopicService, api.TopicNode, api.TopicNodePool}, follows)
}

func maySee(c *httpapi.Caller, event events.Event) bool {
	if event.Topic == api.TopicNodePool {
		return c.May(perm.PoolRead, event.Key)
	}
	return c.May(topicPermission(event.Topic), event.Namespace)
}
