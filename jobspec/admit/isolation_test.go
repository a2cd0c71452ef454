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
