package routes_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

var record = flag.String("record", "", "record testdata/shapes.txt from the new upstream dev agent at this URL")

// freeForm are objects whose keys are data, or that other packages answer for.
var freeForm = []string{"Attributes", "ClassEligibility", "Details", "Drivers", "Meta", "Scores", "Static", "Tags", "config", "stats"}

// leftOut are upstream's fields for things that Drover does not have, and nulls that it omits.
var leftOut = regexp.MustCompile(`\.(` + strings.Join([]string{
	"Hash", "SigningKeyID", "IdentitySigningKeyID", "SecretID", "ComputedClass", "ClassEligibility", "CgroupParent",
	"LastAllocUpdateIndex", "LastMissedHeartbeatIndex", "Processors", "VolumeEvalID", "VolumeEvalIndex",
	"MBits", "Speed", "MacAddress", "Gateway", "SnapshotIndex",
}, "|") + `)\b|\.(Addresses|CSIPluginConfig|ExpirationTime) null`)

func addShape(shapes map[string]bool, path string, value any) {
	kind := "null"
	switch value := value.(type) {
	case bool:
		kind = "bool"
	case float64:
		kind = "number"
	case string:
		kind = "string"
	case []any:
		kind = "list"
		for _, item := range value {
			addShape(shapes, path+"[]", item)
		}
	case map[string]any:
		kind = "object"
		for key, item := range value {
			if slices.Contains(freeForm, key) && item != nil {
				item = map[string]any{}
			}
			// A job inside another object is the same view as on its own.
			if job, ok := item.(map[string]any); ok && key == "Job" {
				item = map[string]any{"ID": job["ID"]}
			}
			addShape(shapes, path+"."+key, item)
		}
	}
	shapes[path+" "+kind] = true
}

// collectShapes runs one scenario, and returns a line for each field of each answer.
func collectShapes(e *endpoint) map[string]bool {
	e.run("web", `meta { team = "a" }`, `
		scaling { max = 5 }
		disconnect { lost_after = "1h" }
		update { min_healthy_time = "10ms" }
		network {
		  port "http" {}
		  port "admin" { static = 18080 }
		}`)
	e.run("big", `type = "batch"`, `ephemeral_disk { size = 999999999 }`)
	e.run("nightly", "type = \"batch\"\nperiodic { crons = [\"0 0 1 1 *\"] }", "count = 0")
	e.run("task", "type = \"batch\"\nparameterized {}", "count = 0")
	e.await("the deployment", func() bool { return get[object](e, "job/web/deployment").Status == "successful" })
	ids := strings.NewReplacer(
		":alloc", e.awaitFirst("job/web/allocations"),
		":eval", e.awaitFirst("evaluations?status=blocked"),
		":node", e.awaitFirst("nodes"),
		":policy", e.awaitFirst("scaling/policies"),
	)

	shapes := map[string]bool{}
	for _, line := range []string{
		"GET jobs?meta=true&prefix=web", "GET job/web", "GET job/nightly", "GET job/task", "GET job/web/summary", "GET job/web/scale",
		"GET job/web/submission?version=0", "GET job/web/deployment", "GET job/big/deployment", "GET job/web/services",
		"GET allocations?resources=true", "GET allocation/:alloc", "GET evaluation/:eval?related=true", "GET evaluations/count",
		"GET nodes?os=true", "GET node/:node", "GET node/pools", "GET namespaces", "GET scaling/policies", "GET scaling/policy/:policy",
		"GET operator/scheduler/configuration", "GET agent/self", "GET agent/members", "GET agent/health?type=server", "GET status/peers",
		"GET client/metadata?node_id=:node", "GET acl/token/self",
		`PUT search {"Prefix":"w","Context":"all"}`, `PUT search/fuzzy {"Text":"web","Context":"all"}`, `PUT validate/job {"Job":{"ID":"x"}}`,
		"PUT job/web/evaluate", "PUT job/task/dispatch {}", "PUT job/nightly/periodic/force", "PUT job/web/versions/v/tag {}",
		`PUT node/:node/eligibility {"Eligibility":"ineligible"}`, "PUT allocation/:alloc/stop", "DELETE job/web",
	} {
		parts := append(strings.Fields(line), "")
		var value any
		must.NoError(e.t, json.Unmarshal([]byte(e.ok(parts[0], ids.Replace(parts[1]), parts[2])), &value))
		addShape(shapes, parts[0]+" "+parts[1]+" $", value)
	}
	return shapes
}

func TestAnswersHaveUpstreamsFields(t *testing.T) {
	const file = "testdata/shapes.txt"
	if *record != "" {
		lines := slices.Sorted(maps.Keys(collectShapes(connect(t, *record))))
		must.NoError(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	server := startServer(t)
	server.addClient()
	shapes := collectShapes(server)

	recorded, err := os.ReadFile(file)
	must.NoError(t, err)
	for line := range strings.SplitSeq(strings.TrimSpace(string(recorded)), "\n") {
		if !shapes[line] && !leftOut.MatchString(line) {
			t.Errorf("missing: %s", line)
		}
	}
	for line := range shapes {
		test.StrNotContains(t, line, "SecretHash")
	}
}
