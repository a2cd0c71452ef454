package credentials

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/drover/drover/model"
)

var (
	// plainOptions are the options of an artifact that are no credential. Any other goes to its server in the query.
	plainOptions = []string{"archive", "checksum", "depth", "filename", "ref", "rev"}

	// The second form is a password with a "/" or "?" that should have been escaped. It looks like a port that is no number.
	userAfterScheme = regexp.MustCompile(`://(?:[^/?]*|[^/?:\[]*:\d*[^/?\d][^/?]*[/?].*|[^/?:\[]*:[/?].*)@`)
	// Without a scheme, a name with no password is an SSH account, as in git@host:path.
	userAtStart = regexp.MustCompile(`^(\w+::|//)?[^/?@:]+:[^/?:][^/?]*@`)
)

// HideInURL hides the user, the password and most of the query. It does not parse the
// text, which may be malformed, and may hold ${...} and a prefix such as "git::".
func HideInURL(text string) string {
	base, query, found := strings.Cut(hideUser(text), "?")
	if !found {
		return base
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		switch name, value, _ := strings.Cut(parameter, "="); {
		case parameter == "" || slices.Contains(plainOptions, name) && isPlain(value):
		case strings.Trim(value, "=") == "":
			// A token may be the whole parameter.
			parameters[i] = model.Redacted
		default:
			parameters[i] = name + "=" + model.Redacted
		}
	}
	return base + "?" + strings.Join(parameters, "&")
}

func hideUser(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	text = userAfterScheme.ReplaceAllLiteralString(text, "://"+model.Redacted+"@")
	return userAtStart.ReplaceAllString(text, "${1}"+model.Redacted+"@")
}

// isPlain looks into a parameter's value, since a checksum may be another URL.
func isPlain(escaped string) bool {
	value, err := url.QueryUnescape(escaped)
	return err == nil && !strings.ContainsAny(value, "?;") && hideUser(value) == value
}

func hideArtifactOption(name, value string) string {
	if slices.Contains(plainOptions, name) {
		return HideInURL(value)
	}
	return model.Redacted
}
