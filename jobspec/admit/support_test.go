package admit

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestUnsupportedFeaturesAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		`{"task":{"Secrets":[{}]}}`:                                  `group "g", task "t": secret`,
		`{"task":{"Resources":{"Devices":[{}]}}}`:                    `group "g", task "t": resources.device`,
		`{"group":{"MaxRunDuration":1}}`:                             `group "g": max_run_duration`,
		`{"group":{"Consul":{"Partition":"p"}}}`:                     `group "g": consul.partition`,
		`{"job":{"Multiregion":{"Regions":[{"Name":"somewhere"}]}}}`: `job: multiregion`,
	} {
		problems := refusal(t, jobWith(t, text), Options{}).Problems
		must.Len(t, 1, problems)
		must.StrHasPrefix(t, want+" is not supported: this version of Drover does not run it", problems[0])
	}
}

func TestFieldsOfLabelledBlocksAreCheckedToo(t *testing.T) {
	problems := refusal(t, jobWith(t, `{"group":{"Volumes":{"data":{"Type":"host","Source":"kept","Sticky":true}}}}`), Options{}).Problems
	must.Len(t, 1, problems)
	must.StrHasPrefix(t, `group "g": volume.sticky is not supported`, problems[0])
}
