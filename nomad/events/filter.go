package events

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

const wildcard = "*"

// Filter picks the events that one subscriber wants.
type Filter struct {
	namespace string
	keys      map[api.Topic][]string
}

// NewFilter takes topics such as "Node", "Job:web" and "*:web"; none stands for
// all. The namespace may be "*".
func NewFilter(namespace string, topics []string) Filter {
	if len(topics) == 0 {
		topics = []string{wildcard}
	}
	f := Filter{namespace: namespace, keys: map[api.Topic][]string{}}
	for _, text := range topics {
		topic, key, _ := strings.Cut(text, ":")
		f.keys[api.Topic(topic)] = append(f.keys[api.Topic(topic)], cmp.Or(key, wildcard))
	}
	return f
}

// Matches reports whether the subscriber wants the event.
func (f Filter) Matches(event Event) bool {
	if event.Namespace != "" && f.namespace != wildcard && f.namespace != event.Namespace {
		return false
	}
	fits := func(key string) bool {
		return key == wildcard || key == event.Key || slices.Contains(event.FilterKeys, key)
	}
	return slices.ContainsFunc(f.keys[event.Topic], fits) || slices.ContainsFunc(f.keys[api.TopicAll], fits)
}
