package jobdiff

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// These tables say where upstream's diffs depart from the api structs. A
// field is named by the object that shows it, a dot, and its Go name.

func set(names ...string) map[string]bool {
	members := map[string]bool{}
	for _, name := range names {
		members[name] = true
	}
	return members
}

// comparedSeparately are the fields that Jobs deals with itself.
var comparedSeparately = set("Job.TaskGroups", "Job.Update", "Group.Name", "Group.Tasks", "Task.Name")

// changesOnly objects list only the fields that changed. Others list all, for context.
var changesOnly = set("Job", "Job Update", "Group", "Task", "Scaling", "Policy")

// Upstream never shows these fields, even if nothing else changed. Drover shows
// the first kind when edited, and the second when either version sets them.
var (
	onlyIfEdited = set(
		"Job.ID", "Task.RestartPolicy", "Update.Stagger",
		"Scaling.Type", "Scaling.Target", "Scaling.CreateIndex", "Scaling.ModifyIndex",
	)
	onlyIfSet = set(
		"Network.Device", "Network.CIDR", "Network.IP", "Dynamic Port.Value", "Dynamic Port.IgnoreCollision",
		"Check.Advertise",
	)
)

// joined are lists that are shown as one field.
var joined = set("DNS.Servers", "DNS.Searches", "DNS.Options")

var renamed = map[string]string{
	"Network.ReservedPorts": "Static Port",
	"Network.DynamicPorts":  "Dynamic Port",
	"Link.URL":              "Url",
	"Template.Wait":         "Template",
}

// firstObjects are listed first, in this order. Other fields follow as declared.
var firstObjects = map[string][]string{
	"Group": {
		"Constraints", "Affinities", "Spreads", "RestartPolicy", "Migrate", "ReschedulePolicy", "EphemeralDisk",
		"Consul", "Update", "Disconnect", "Networks", "Scaling", "Services",
	},
	"Task": {
		"Constraints", "Affinities", "Config", "Resources", "LogConfig", "DispatchPayload", "Artifacts", "Services",
		"Vault", "Consul", "Templates", "Identity", "Identities", "Actions", "VolumeMounts",
	},
	"Network":          {"ReservedPorts", "DynamicPorts"},
	"ParameterizedJob": {"MetaOptional"},
}

// identifiedBy names the field that matches a list's element with its edited
// version. It is "Name" unless given here; "" matches them in order.
// Elements without such a field are only ever added and deleted.
var identifiedBy = map[reflect.Type]string{
	reflect.TypeFor[api.Template]():     "DestPath",
	reflect.TypeFor[api.VolumeMount]():  "Volume",
	reflect.TypeFor[api.Spread]():       "Attribute",
	reflect.TypeFor[api.SpreadTarget](): "Value",
	reflect.TypeFor[api.JobUILink]():    "",
}

func fieldsInOrder(object string, t reflect.Type) []reflect.StructField {
	first := firstObjects[object]
	rank := func(field reflect.StructField) int {
		if i := slices.Index(first, field.Name); i >= 0 {
			return i
		}
		return len(first)
	}
	fields := reflect.VisibleFields(t)
	slices.SortStableFunc(fields, func(a, b reflect.StructField) int { return cmp.Compare(rank(a), rank(b)) })
	return fields
}

func singular(plural string) string {
	if stem, found := strings.CutSuffix(plural, "ies"); found {
		return stem + "y"
	}
	return strings.TrimSuffix(plural, "s")
}
