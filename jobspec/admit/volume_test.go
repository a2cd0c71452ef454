package admit

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"
)

func csiBlock(mode, more string) string {
	return fmt.Sprintf(`"Volumes":{"v":{"Type":"csi","Source":"s","AttachmentMode":"file-system","AccessMode":%q%s}}`, mode, more)
}

func TestVolumesThatCannotWorkAreRefused(t *testing.T) {
	const host, canary = `"group":{"Volumes":{"v":{"Source":"s"}}}`, `,"Update":{"Canary":2}`
	group := func(fields string) string { return `"group":{` + fields + `}` }
	plugin := func(fields string) string { return `"task":{"CSIPluginConfig":{` + fields + `}}` }
	for text, want := range map[string]string{
		group(csiBlock("single-node-writer", "") + canary):                                          "a canary (canary = 2) could never mount it",
		group(csiBlock("single-node-writer", `,"ReadOnly":true`) + canary):                          "could never mount it",
		group(csiBlock("multi-node-multi-writer", `,"PerAlloc":true`) + canary):                     "none for a canary",
		group(csiBlock("multi-node-single-writer", "") + `,"Count":2`):                              "count is 2",
		group(csiBlock("multi-node-reader-only", "")):                                               "read_only must be true",
		group(csiBlock("single-node-multi-writer", "")):                                             "access_mode must be one of",
		group(csiBlock("single-node-writer", `,"MountOptions":{"MountFlags":["\u0000"]}`)):          "NUL",
		group(csiBlock("single-node-writer", `,"PerAlloc":true`)) + `,"job":{"Type":"system"}`:      "per_alloc",
		group(csiBlock("single-node-writer", `,"AttachmentMode":"block-device","MountOptions":{}`)): "block device",
		group(`"Volumes":{"v":{"Type":"nfs","Source":"s"}}`):                                        "type must be one of host, csi",
		group(`"Volumes":{"v":{"Type":"host"}}`):                                                    "source is required",
		group(`"Volumes":{"v":{"Source":"s","MountOptions":{"FSType":"x"}}}`):                       "only for CSI volumes",

		// Only the volume block's read_only makes a reader.
		group(csiBlock("multi-node-single-writer", "")+canary) + `,"task":{"VolumeMounts":[{"Volume":"v","Destination":"/d","ReadOnly":true}]}`: "read_only = true on the volume block",

		host + `,"task":{"VolumeMounts":[{"Volume":"w","Destination":"/d"}]}`:                          `"w" is not a volume of the group`,
		host + `,"task":{"VolumeMounts":[{"Volume":"v"}]}`:                                             "destination is required",
		host + `,"task":{"VolumeMounts":[{"Volume":"v","Destination":"/d","PropagationMode":"both"}]}`: "propagation_mode must be one of",
		plugin(`"ID":"../p","Type":"node"`):                                                            "id must be a file name",
		plugin(`"ID":"p","Type":"both"`):                                                               "type must be one of",
		plugin(`"ID":"p","Type":"node","StagePublishBaseDir":"/csi/x"`):                                "must not be within mount_dir",
	} {
		must.ErrorContains(t, refusal(t, jobWith(t, "{"+text+"}"), Options{}), want, must.Sprint(text))
	}
	admitted(t, jobWith(t, "{"+group(csiBlock("single-node-writer", `,"PerAlloc":true`)+`,"Count":3`)+"}"), Options{})
	must.Eq(t, "host", admitted(t, jobWith(t, "{"+host+"}"), Options{}).Spec.TaskGroups[0].Volumes["v"].Type)
}
