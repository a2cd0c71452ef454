package admit

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"
)

func TestHostnameWarnsWhereNoTaskWouldGetIt(t *testing.T) {
	warnings := func(task string) string {
		job := jobWith(t, `{"group":{"Networks":[{"Mode":"bridge","Hostname":"h"}]},"task":{`+task+`}}`)
		return fmt.Sprint(admitted(t, job, Options{}).Warnings)
	}
	must.StrContains(t, warnings(`"Driver":"exec"`), "hostname reaches only docker and podman tasks")
	must.StrNotContains(t, warnings(`"Driver":"docker","Config":{"image":"i"}`), "hostname")
}

func TestPodmansNetworkModeWarnsInAGroupsNetwork(t *testing.T) {
	warnings := func(mode string) string {
		job := jobWith(t, `{"group":{"Networks":[{"Mode":"`+mode+`"}]},"task":{"Driver":"podman","Config":{"image":"i","network_mode":"host"}}}`)
		return fmt.Sprint(admitted(t, job, Options{}).Warnings)
	}
	must.StrContains(t, warnings("bridge"), "joins its group's bridge network")
	must.StrNotContains(t, warnings("host"), "network_mode")
}
