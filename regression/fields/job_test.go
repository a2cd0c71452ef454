package fields

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

// nowhere keeps a job from running, where only the servers' part matters.
const nowhere = "datacenters = [\"nowhere\"]\n"

var jobProofs = []proof{
	{field: "Job.ID", job: `id = "@ID«-one¦-two»"`, script: "echo $NOMAD_JOB_ID", see: printed, want: "@ID«-one¦-two»"},
	{field: "Job.Name", job: `«name = "shop"¦name = "@ID"»`, script: "echo $NOMAD_JOB_NAME", see: printed, want: "«shop¦@ID»"},
	{field: "Job.Namespace", job: `«namespace = "other"¦»`, script: "echo $NOMAD_NAMESPACE", see: printed, want: "«other¦default»"},
	{field: "Job.Type", kind: "«sysbatch¦batch»", script: "echo ran", see: printed, want: "«ran ran¦ran»"},
	{field: "Job.Region", job: `«region = "mars"¦»`, script: "echo $NOMAD_REGION", then: func(r *run) { r.note(r.refusal) }, see: both(answer, printed), want: "«.*region.*¦accepted global»"},
	{field: "Job.Stop", edit: func(j *api.Job) { j.Stop = new(true) }, see: statuses, want: "«¦running»"},
	{field: "Job.Meta", job: `«meta { k = "v" }¦»`, script: "echo k=$NOMAD_META_k", see: printed, want: "k=«v¦»"},
	{field: "TaskGroup.Meta", group: `«meta { k = "v" }¦»`, script: "echo k=$NOMAD_META_k", see: printed, want: "k=«v¦»"},
	{field: "TaskGroup.Name", edit: func(j *api.Job) { j.TaskGroups[0].Name = new("shop") }, script: "echo $NOMAD_GROUP_NAME", see: printed, want: "«shop¦g»"},
	{field: "TaskGroup.Count", group: "«count = 2¦»", script: "echo $NOMAD_ALLOC_INDEX", see: sorted(printed), want: "«0 1¦0»"},

	{field: "JobUIConfig.Description", job: nowhere + `ui { description = "«Shop¦»" }`, see: shown("/v1/job/@ID", "UI.Description"), want: `"«Shop¦»"`},
	{field: "JobUILink.Label", job: nowhere + block("ui", block("link", `label = "«Docs¦Code»"`, `url = "/a"`)), see: shown("/v1/job/@ID", "UI.Links.0.Label"), want: `"«Docs¦Code»"`},
	{field: "JobUILink.URL", job: nowhere + block("ui", block("link", `label = "Docs"`, `url = "«/a¦/b»"`)), see: shown("/v1/job/@ID", "UI.Links.0.URL"), want: `"«/a¦/b»"`},

	{field: "PeriodicConfig.Enabled", job: periodic(everySecond, "«enabled = false¦»"), see: children, want: "«0¦[1-9].*»"},
	{field: "PeriodicConfig.Specs", job: periodic(`crons = ["* * * * * * «*¦2099»"]`), see: children, want: "«[1-9].*¦0»"},
	{field: "PeriodicConfig.Spec", job: periodic(`cron = "* * * * * * «*¦2099»"`), see: children, want: "«[1-9].*¦0»"},
	{field: "PeriodicConfig.ProhibitOverlap", job: periodic(everySecond, "«prohibit_overlap = true¦»"), see: children, want: `«1¦[3-9]|\d\d+»`},
	{field: "PeriodicConfig.TimeZone", job: periodic(`crons = ["* * @ANTIPODAL_HOURS * * * *"]`, `«time_zone = "Etc/GMT-12"¦»`), see: children, want: "«[1-9].*¦0»"},

	{field: "ParameterizedJobConfig.Payload", job: nowhere + block("parameterized", `«payload = "forbidden"¦»`), then: dispatch(nil), see: answer, want: "«(?i).*payload.*¦accepted»"},
	{field: "ParameterizedJobConfig.MetaRequired", job: nowhere + block("parameterized", `«meta_required = ["size"]¦»`), then: dispatch(nil), see: answer, want: "«.*size.*¦accepted»"},
	{field: "ParameterizedJobConfig.MetaOptional", job: block("parameterized", `«meta_optional = ["size"]¦»`), script: "echo $NOMAD_META_size",
		then: dispatch(map[string]string{"size": "9"}), see: both(answer, printed), want: "«accepted 9¦.*size.*»"},
	{field: "DispatchPayloadConfig.File", job: block("parameterized"), task: `dispatch_payload { file = "«one¦two»" }`, script: "grep -r . local",
		then: dispatch(nil), see: printed, want: "local/«one¦two»:cargo"},

	{field: "ScalingPolicy.Min", job: nowhere, group: "count = 2\n" + block("scaling", "min = «2¦1»", "max = 2"), then: scale(1), see: answer, want: "«.*min.*¦accepted»"},
	{field: "ScalingPolicy.Max", job: nowhere, group: block("scaling", "min = 1", "max = «1¦2»"), then: scale(2), see: answer, want: "«.*max.*¦accepted»"},
	{field: "ScalingPolicy.Enabled", job: nowhere, group: block("scaling", "max = 2", "«enabled = false¦»"), see: offeredToAutoscalers("Enabled"), want: "«false¦true»"},
	{field: "ScalingPolicy.Policy", job: nowhere, group: block("scaling", "max = 2", `«policy { cooldown = "1m" }¦»`), see: offeredToAutoscalers("Policy.cooldown"), want: `«"1m"¦null»`},
}

const everySecond = `crons = ["* * * * * * *"]`

func periodic(lines ...string) string { return nowhere + block("periodic", lines...) }

func children(r *run) string {
	jobs, _, err := r.API().Jobs().PrefixList(r.id + "/")
	must.NoError(r.t, err)
	return fmt.Sprint(len(jobs))
}

func dispatch(meta map[string]string) step {
	return func(r *run) {
		must.NoError(r.t, r.refusal)
		_, _, err := r.API().Jobs().Dispatch(r.id, meta, []byte("cargo"), "", nil)
		r.note(err)
	}
}

func scale(count int) step {
	return func(r *run) {
		must.NoError(r.t, r.refusal)
		_, _, err := r.API().Jobs().Scale(r.id, "g", &count, "", false, nil, nil)
		r.note(err)
	}
}

// shown is one value in the API's answer.
func shown(route, path string) observer {
	return func(r *run) string {
		var body json.RawMessage
		if _, err := r.API().Raw().Query(r.fill(route), &body, nil); err != nil {
			return err.Error()
		}
		return pick(body, path)
	}
}

func offeredToAutoscalers(path string) observer {
	return func(r *run) string {
		id := strings.Trim(shown("/v1/scaling/policies?job=@ID", "0.ID")(r), `"`)
		return shown("/v1/scaling/policy/"+id, path)(r)
	}
}

// pick returns the JSON at a path of keys and indexes, or null.
func pick(value json.RawMessage, path string) string {
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		i, err := strconv.Atoi(key)
		switch {
		case err == nil && json.Unmarshal(value, &list) == nil && i < len(list):
			value = list[i]
		case json.Unmarshal(value, &object) == nil && object[key] != nil:
			value = object[key]
		default:
			return "null"
		}
	}
	return string(value)
}
