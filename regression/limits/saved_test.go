package limits

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/objects"
)

// A reader returns the JSON of what it read.
type reader func(t *testing.T, src []byte) (string, error)

func asJSON[T any](t *testing.T, value T, err error) (string, error) {
	data, encodeErr := json.Marshal(value)
	must.NoError(t, encodeErr)
	return string(data), err
}

func jobFrom(t *testing.T, src []byte, opts jobspec.Options) (string, error) {
	parsed, err := jobspec.Parse(src, opts)
	if err != nil {
		return "", err
	}
	return asJSON(t, parsed.Job, nil)
}

func saved(t *testing.T, src []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must.NoError(t, os.WriteFile(path, src, 0o600))
	return path
}

func specReader[T any](parse func(string, []byte) (T, error)) reader {
	return func(t *testing.T, src []byte) (string, error) {
		spec, err := parse("file", src)
		return asJSON(t, spec, err)
	}
}

func readVars(t *testing.T, src []byte) (string, error) {
	return jobFrom(t, read(t, "testdata/job.hcl"), jobspec.Options{VarFiles: []string{saved(t, src)}})
}

func readAgent(t *testing.T, src []byte) (string, error) {
	loaded, _, err := config.FromArgs([]string{"-config", saved(t, src)})
	if err != nil {
		return "", err
	}
	return asJSON(t, loaded.Client.Meta, nil)
}

// readPolicy does what "acl policy apply" and then a server do.
func readPolicy(t *testing.T, src []byte) (string, error) {
	text, err := textfile.Normalize(src)
	if err != nil {
		return "", err
	}
	rules, err := acl.Parse(string(text))
	return asJSON(t, rules, err)
}

// readers names each sample's reader, and a value that it must find.
var readers = map[string]struct {
	read reader
	want string
}{
	"job.hcl":            {func(t *testing.T, src []byte) (string, error) { return jobFrom(t, src, jobspec.Options{}) }, `"grüß dich"`},
	"job.json":           {func(t *testing.T, src []byte) (string, error) { return jobFrom(t, src, jobspec.Options{JSON: true}) }, `"grüß dich"`},
	"vars.hcl":           {readVars, `"GREETING":"one\ntwo\n"`},
	"vars.json":          {readVars, `"GREETING":"one\ntwo\n"`},
	"agent.hcl":          {readAgent, `"note":"one\ntwo\n","site":"Zürich"`},
	"spec.variable.hcl":  {specReader(objects.ParseVariable), `"key":"one\ntwo\n","user":"andré"`},
	"spec.variable.json": {specReader(objects.ParseVariable), `"key":"one\ntwo\n","user":"andré"`},
	"spec.csi.hcl":       {specReader(objects.ParseCSIVolume), `"données"`},
	"spec.host.hcl":      {specReader(objects.ParseHostVolume), `"données"`},
	"spec.namespace.hcl": {specReader(objects.ParseNamespace), `"Café sites"`},
	"policy.hcl":         {readPolicy, `"Path":"app/*"`},
	"spec.pool.hcl":      {specReader(objects.ParseNodePool), `"Café GPUs"`},
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for name, r := range readers {
		t.Run(name, func(t *testing.T) {
			clean := string(read(t, "testdata/"+name))
			want, err := r.read(t, []byte(clean))
			must.NoError(t, err)
			must.StrContains(t, want, r.want)

			windows := strings.ReplaceAll(clean, "\n", "\r\n")
			for form, text := range map[string]string{
				"byte order mark":  "\ufeff" + clean,
				"CRLF":             windows,
				"CR":               strings.ReplaceAll(clean, "\n", "\r"),
				"tabs":             regexp.MustCompile(`(?m)^ +(\w+ +=|[}"])`).ReplaceAllStringFunc(clean, tabsOutsideHeredocs),
				"no last newline":  strings.TrimSuffix(clean, "\n"),
				"PowerShell":       asUTF16(binary.LittleEndian, "\ufeff"+windows),
				"UTF-16 big-first": asUTF16(binary.BigEndian, "\ufeff"+clean),
			} {
				got, err := r.read(t, []byte(text))
				must.NoError(t, err, must.Sprint(form))
				must.Eq(t, want, got, must.Sprint(form))
			}

			// This is valid UTF-8 too, so it is the parser that refuses its NUL bytes.
			_, err = r.read(t, []byte(asUTF16(binary.LittleEndian, clean)))
			must.Error(t, err, must.Sprint("UTF-16 without a byte order mark"))

			refused := map[string]string{"not valid UTF-8": "# caf\xe9\n" + clean}
			if spaced := strings.ReplaceAll(clean, "EOF\n", "EOF  \n"); spaced != clean {
				refused["remove the spaces at the end of this line"] = spaced
			}
			for cause, text := range refused {
				_, err := r.read(t, []byte(text))
				must.ErrorContains(t, err, cause)
			}
		})
	}
}

// The lines of the samples' heredocs are indented further than any block.
func tabsOutsideHeredocs(start string) string {
	if strings.HasPrefix(start, strings.Repeat(" ", 10)) {
		return start
	}
	return "\t" + strings.TrimLeft(start, " ")
}

func TestConfigAtAndPastEachLimit(t *testing.T) {
	repeat := strings.Repeat
	for _, c := range []struct {
		want  string
		limit int
		src   func(n int) string
	}{
		{"larger than 1 MiB", 1 << 20, func(n int) string { return repeat(" ", n) }},
		{"more than 32 deep", 32, func(n int) string { return repeat("a {", n) + repeat("}", n) }},
		{"more than 32 deep", 32, func(n int) string { return repeat(`{"a":`, n) + "1" + repeat("}", n) }},
	} {
		// These files are no valid configuration at any size.
		_, err := config.Validate([]string{saved(t, []byte(c.src(c.limit)))})
		must.Error(t, err)
		must.StrNotContains(t, err.Error(), c.want)
		_, err = config.Validate([]string{saved(t, []byte(c.src(c.limit+1)))})
		must.ErrorContains(t, err, c.want)
	}
}
