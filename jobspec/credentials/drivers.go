package credentials

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover/drover/model"
)

// driverSettings are the places in a container's config that take credentials. "*" is every key.
var driverSettings = []struct {
	path []string
	hide mask
}{
	{[]string{"auth", "password"}, hideAll},
	{[]string{"image"}, func(_, image string) string { return HideInImage(image) }},
	{[]string{"logging", "config", "*"}, hideLogOption},
	{[]string{"logging", "options", "*"}, hideLogOption},
	{[]string{"mount", "volume_options", "driver_config", "options", "*"}, hideVolumeOption},
	{[]string{"mounts", "volume_options", "driver_config", "options", "*"}, hideVolumeOption},
}

// ConfigKeys are the keys of a task's config below which Hide may put model.Redacted.
func ConfigKeys() (keys []string) {
	for _, setting := range driverSettings {
		keys = append(keys, setting.path[0])
	}
	return slices.Compact(keys)
}

// HideInImage hides the credentials in an archive's URL. In any other image, "@" starts a digest.
func HideInImage(image string) string {
	if transport, address, _ := strings.Cut(image, ":"); strings.HasSuffix(transport, "-archive") && strings.Contains(address, "://") {
		return transport + ":" + HideInURL(address)
	}
	return image
}

var secretKey = regexp.MustCompile(`(?i)token|password|secret|api.?key`)

func hideLogOption(key, value string) string {
	switch {
	case secretKey.MatchString(key):
		return model.Redacted
	case strings.Contains(value, "://"):
		return HideInURL(value)
	}
	return value
}

// hideVolumeOption covers a volume driver's mount flags, such as o = "username=me,password=...".
func hideVolumeOption(key, value string) string {
	if key == "type" || key == "device" || key == "size" {
		return hideUser(value)
	}
	return model.Redacted
}
