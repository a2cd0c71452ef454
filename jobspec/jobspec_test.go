package jobspec

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

// inTask puts its argument at the start of line 3.
func inTask(body string) string { return "job \"j\" {\ntask \"t\" {\n" + body + "\n}\n}\n" }

func configOf(t *testing.T, src string, opts Options) map[string]any {
	t.Helper()
	result, err := Parse([]byte(src), opts)
	must.NoError(t, err)
	return result.Job.TaskGroups[0].Tasks[0].Config
}

func TestErrors(t *testing.T) {
	const job = "\njob \"j\" {}"
	asJSON := Options{JSON: true}
	for _, c := range []struct {
		src, at, message string
		opts             Options
	}{
		{src: "", at: "f:1,1", message: "Missing job block"},
		{src: "job \"a\" {}" + job, at: "f:2,1", message: "Duplicate job block"},
		{src: "job \"a\" {\n", at: "f:1,9", message: "Unclosed configuration block"},
		{src: "job {}", at: "f:1,5", message: "Missing name for job"},
		{src: "job\n\xff", at: "f: line 2, column 1", message: "not valid UTF-8"},
		{src: inTask(`drivr = "a"`), at: "f:3,1", message: `Did you mean "driver"`},
		{src: inTask("config = {}"), at: "f:3,1", message: `define a block of type "config"`},
		{src: inTask("logs {}\nlogs {}"), at: "f:4,1", message: "Duplicate logs block"},
		{src: inTask("env = {}\nenv {}"), at: "f:4,1", message: "Duplicate env block"},
		{src: inTask("env { a = [] }"), at: "f:3,11", message: "string required"},
		{src: inTask("env {\na {}\n}"), at: "f:4,1", message: `Unexpected "a" block`},
		{src: inTask("lifecycle {}"), at: "f:3,11", message: `"hook" is required`},
		{src: inTask(`kill_timeout = "1d"`), at: "f:3,16", message: `unknown unit "d"`},
		{src: inTask("resources { cpu = meta.cpu }"), at: "f:3,19", message: "a number is required"},
		{src: inTask("affinity { weight = 300 }"), at: "f:3,21", message: "between -128 and 127"},
		{src: inTask("config { a = 1 / 0 }"), at: "f:3,14", message: "infinite"},
		{src: inTask("user = var.a"), at: "f:3,11", message: `attribute named "a"`},
		{src: inTask("user = local.a"), at: "f:3,13", message: `attribute named "a"`},
		{src: inTask("user = uper(1)"), at: "f:3,8", message: `Did you mean "upper"`},
		{src: inTask(`user = indent(-1, "a")`), at: "f:3,8", message: `"indent" failed`},
		{src: inTask(`user = file("none")`), opts: Options{AllowFS: true}, at: "f:3,8", message: "no file exists at none"},
		{src: inTask(`scaling "disk" {}`), at: "f:3,1", message: `"cpu" or "mem"`},
		{src: inTask(`scaling "cpu" { type = "a" }`), at: "f:3,24", message: "vertical_cpu"},
		{src: inTask("scaling \"cpu\" {}\nscaling \"cpu\" {}"), at: "f:4,1", message: "Duplicate scaling"},
		{src: "job \"j\" {\ngroup \"g\" {\nscaling {}\n}\n}", at: "f:3,1", message: `needs "max"`},

		{src: inTask("dynamic \"nope\" {\nfor_each = []\ncontent {}\n}"), at: "f:3,9", message: `no "nope" blocks`},
		{src: inTask("dynamic \"service\" {\nfor_each = 1\ncontent {}\n}"), at: "f:4,12", message: "not a number"},
		{src: inTask("dynamic \"service\" {\nfor_each = null\ncontent {}\n}"), at: "f:4,12", message: "not null"},
		{src: inTask(`dynamic "service" { for_each = [] }`), at: "f:3,1", message: "Missing content"},
		{src: inTask("dynamic \"action\" {\nfor_each = [1, 2]\ncontent {}\n}"), at: "f:3,1", message: "Wrong number of labels"},

		{src: "locals {\na = local.b\nb = try(local.c, 1)\nc = local.b\n}" + job, at: "f:3,1", message: "local.b -> local.c -> local.b"},
		{src: `variable "a" {}` + job, at: "f:1,10", message: `Unset variable "a"`},
		{src: "variables { a = 1 }\nvariable \"a\" {}" + job, at: "f:2,10", message: "Duplicate variable"},
		{src: `variables { a = "${b}" }` + job, at: "f:1,20", message: "Variables not allowed"},
		{src: "variable \"a\" {\ntype = number\ndefault = \"x\"\n}" + job, at: "f:3,11", message: "Its type is number"},
		{src: "variable \"a\" {\ndefault = 1\nvalidation {\ncondition = var.a > 1\nerror_message = \"Too few.\"\n}\n}" + job,
			at: "f:2,11", message: "Too few. (rule at f:3,1"},
		{src: "variables { a = 1 }" + job, opts: Options{Vars: []string{"a=x"}}, at: "<-var a>:1,1", message: "a number is required"},
		{src: "variables { a = 1 }" + job, opts: Options{Env: []string{"NOMAD_VAR_a=x"}}, at: "<NOMAD_VAR_a>:1,1", message: "number"},
		{src: job, opts: Options{Vars: []string{"a"}}, at: "<-var a>", message: "NAME=VALUE"},
		{src: job, opts: Options{Vars: []string{"a=1"}, Strict: true}, at: "<-var a>", message: "Undefined variable"},
		{src: job, opts: Options{VarText: "\na = 1", Strict: true}, at: "<variables>:2,1", message: "Undefined variable"},
		{src: job, opts: Options{VarText: `variable "a" {}`}, at: "<variables>:1,1", message: `Unexpected "variable" block`},
		{src: job, opts: Options{VarFiles: []string{"none"}}, at: "cannot read", message: "no file exists at none"},

		{src: job, opts: Options{VarText: `{"a": 1,}`}, at: "<variables>:1,8", message: "Trailing comma"},
		{src: `{"Job": {"ID": "a"}}`, at: "f:1,1", message: "pass -json"},
		{src: "{\n\"ID\": x}", opts: asJSON, at: "f:2,7", message: "invalid JSON"},
		{src: "{} {}", opts: asJSON, at: "f:1,4", message: "after top-level value"},
		{src: "[]", opts: asJSON, at: "f:1,1", message: "a JSON array"},
		{src: "null", opts: asJSON, at: "f:1,1", message: "null"},
		{src: "{\"Job\":\n{\"ID\": 1}}", opts: asJSON, at: "f:2,8", message: "Job.ID must be of type string"},
		{src: `{"Update": {"Stagger": "1s"}}`, opts: asJSON, at: "f:1,27", message: "nanoseconds"},
		{src: `{"TaskGroups": [{}, null]}`, opts: asJSON, at: "f:1,21", message: "TaskGroup object"},
		{src: "{}", opts: Options{JSON: true, Vars: []string{"a=1"}}, at: "cannot use variables", message: "JSON"},
	} {
		t.Run(c.message, func(t *testing.T) {
			c.opts.Filename = "f"
			_, err := Parse([]byte(c.src), c.opts)
			must.ErrorContains(t, err, c.message)
			must.StrHasPrefix(t, c.at, err.Error())
			must.StrNotContains(t, err.Error(), "\n")
		})
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		src, want string
		opts      Options
	}{
		{src: inTask("constraint { is_set = true }"), want: `f:3,14-20: is_set has no effect in a constraint; write operator = "is_set"`},
		{src: inTask("config {\na = 1\na {}\n}"), want: `f:5,1-2: this block replaces the argument "a" beside it`},
		{src: inTask("") + "locals { a = 1 }\nlocals { a = 2 }", want: "f:7,10-11: local.a replaces the one at f:6,10-11"},
		{src: inTask(""), opts: Options{VarText: "a = 1"}, want: `<variables>:1,1-2: the job file declares no variable "a", so its value is ignored`},
		{src: inTask("") + "variables { a = {} }", opts: Options{VarText: "a = { b = 1 }"},
			want: `<variables>:1,5-14: the type of var.a has no attribute "b", so it is ignored`},
		{src: `{"Job": {"taskgroups": [{"Cuont": {"a": 1}, "Meta": {"a": ""}}]}}`, opts: Options{JSON: true},
			want: `f:1,26: the unknown field "Cuont" is ignored`},
	} {
		c.opts.Filename = "f"
		result, err := Parse([]byte(c.src), c.opts)
		must.NoError(t, err)
		test.Eq(t, []string{c.want}, result.Warnings)
	}
}

func TestDynamicBlocksInConfig(t *testing.T) {
	block := func(body string) string { return inTask("config {\n" + body + "\n}") }
	must.Eq(t, configOf(t, block(`
		mount "a" {
			option { text = "a-x" }
		}
		mount "b" {
			option { text = "b-x" }
		}
		mount {}`), Options{}), configOf(t, block(`
		dynamic "mount" {
			for_each = ["a", "b"]
			labels   = [mount.value]
			content {
				dynamic "option" {
					for_each = { x = 1 }
					content { text = "${mount.value}-${option.key}" }
				}
			}
		}
		dynamic "none" {
			for_each = []
			content {}
		}
		mount {}`), Options{}))
}

func TestRedefinedLocalSeesTheEarlierOne(t *testing.T) {
	src := "locals { a = 1 }\nlocals { b = local.a }\nlocals { a = local.a + 1 }\n" + inTask("config { v = [local.a, local.b] }")
	must.Eq(t, map[string]any{"v": []any{int64(2), int64(1)}}, configOf(t, src, Options{}))
}

func TestTaskGetsItsOwnAndInheritedSecrets(t *testing.T) {
	result, err := Parse([]byte("job j {\nsecret j {}\ngroup g {\nsecret g {}\ntask t {\nsecret t {}\n}\n}\n}"), Options{})
	must.NoError(t, err)
	var names []string
	for _, secret := range result.Job.TaskGroups[0].Tasks[0].Secrets {
		names = append(names, secret.Name)
	}
	must.Eq(t, []string{"t", "g", "j"}, names)
}

func TestOutputKeepsNewerFieldsThatAreSet(t *testing.T) {
	result, err := Parse([]byte("job j {\ngroup g { max_run_duration = \"1s\" }\n}"), Options{})
	must.NoError(t, err)
	must.StrContains(t, output(t, result.Job), `"MaxRunDuration": 1000000000`)
}

func TestSubmission(t *testing.T) {
	path := filepath.Join(t.TempDir(), "vars")
	must.NoError(t, os.WriteFile(path, []byte("\uFEFF# note\r\na = 1"), 0o600))
	src := "variables {\na = 0\nb = 0\nc = 0\n}\njob j {}"
	result, err := Parse([]byte(src), Options{
		VarFiles: []string{path},
		Vars:     []string{"c=3"},
		Env:      []string{"NOMAD_VAR_a=9", "NOMAD_VAR_b=2", "NOMAD_VAR_secret=x", "b=9"},
	})
	must.NoError(t, err)
	must.Eq(t, src, result.Submission.Source)
	must.Eq(t, "hcl2", result.Submission.Format)
	must.Eq(t, "# note\na = 1\n", result.Submission.Variables)
	must.Eq(t, map[string]string{"b": "2", "c": "3"}, result.Submission.VariableFlags)
}

func TestFileFunctionsNeedAllowFS(t *testing.T) {
	for _, call := range []string{
		`file("jobspec.go")`, `filebase64("jobspec.go")`, `fileexists("jobspec.go")`, `fileset(".", "*")`,
		`abspath(".")`, `pathexpand("~")`, `basename("a")`, `dirname("a")`,
	} {
		for _, src := range []string{
			inTask("config { a = " + call + " }"),
			inTask("") + "locals { a = " + call + " }",
			inTask("") + "variable a {\ndefault = 1\nvalidation {\ncondition = false\nerror_message = " + call + "\n}\n}",
			fmt.Sprintf(`{"job": {"j": {"type": %q}}}`, "${"+call+"}"),
		} {
			_, err := Parse([]byte(src), Options{})
			test.ErrorContains(t, err, "filesystem function disabled", test.Sprint(src))
		}
	}
}

func TestRSADecrypt(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must.NoError(t, err)
	sealed, err := rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("plain")) //nolint:staticcheck // the function's padding
	must.NoError(t, err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	src := inTask(fmt.Sprintf("config { a = rsadecrypt(%q, %q) }", base64.StdEncoding.EncodeToString(sealed), keyText))
	must.Eq(t, map[string]any{"a": "plain"}, configOf(t, src, Options{}))
}

// Parse recovers from panics, but its message for one has no position.
func TestDamagedFilesGetAnErrorWithAPosition(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	word := regexp.MustCompile(`"[^"\n]*"|[\w.]+|\s+|.`)
	positioned := regexp.MustCompile(`^[^:]+:\d+,\d+`)
	replacements := []string{"null", "[]", "{}", "-1", `""`, "true", "local", "var", "a.b", "1e99", "dynamic", "[null]", "(1/0)", "${", "", "\n"}
	for _, s := range corpus(t) {
		words := word.FindAllString(string(read(t, s.path)), -1)
		for range 150 {
			damaged := slices.Clone(words)
			damaged[random.IntN(len(damaged))] = replacements[random.IntN(len(replacements))]
			src := strings.Join(damaged, "")
			if result, err := Parse([]byte(src), s.opts); err != nil {
				must.RegexMatch(t, positioned, err.Error(), must.Sprint(src))
			} else {
				output(t, result.Job)
			}
		}
	}
}
