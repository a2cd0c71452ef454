package drover_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const module = "github.com/drover/drover/"

// sourceFile is a Go file that is not a test, of any platform.
type sourceFile struct {
	*ast.File
	path, pkg string
	lines     int
}

func sourceFiles(t *testing.T) (files []sourceFile) {
	must.NoError(t, filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments|parser.SkipObjectResolution)
		name = filepath.ToSlash(name)
		files = append(files, sourceFile{parsed, name, path.Dir(name), strings.Count(string(text), "\n")})
		return err
	}))
	must.SliceNotEmpty(t, files)
	return files
}

func TestPackagesAndTypesStaySmall(t *testing.T) {
	const maxFiles, maxLines, maxMethods = 25, 4000, 40
	files, lines, methods := map[string]int{}, map[string]int{}, map[string]map[string]bool{}
	for _, file := range sourceFiles(t) {
		files[file.pkg]++
		lines[file.pkg] += file.lines
		for _, decl := range file.Decls {
			if method, ok := decl.(*ast.FuncDecl); ok && method.Recv != nil {
				receiver := file.pkg + "." + firstName(method.Recv.List[0].Type)
				if methods[receiver] == nil {
					methods[receiver] = map[string]bool{}
				}
				methods[receiver][method.Name.Name] = true
			}
		}
	}
	// One transaction spans all tables.
	delete(files, "nomad/state")
	// It alone may know upstream's formats.
	delete(files, "nomad/upstream")
	delete(methods, "nomad/state.View")
	for pkg, count := range files {
		test.True(t, count <= maxFiles && lines[pkg] <= maxLines, test.Sprintf("%s has %d files and %d lines: split it by subject", pkg, count, lines[pkg]))
	}
	for receiver, names := range methods {
		test.LessEq(t, maxMethods, len(names), test.Sprintf("%s has too many methods", receiver))
	}
}

func firstName(expression ast.Node) string {
	for node := range ast.Preorder(expression) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	documented := map[string]bool{}
	for _, file := range sourceFiles(t) {
		text := file.Doc.Text()
		documented[file.pkg] = documented[file.pkg] || strings.HasPrefix(text, "Package "+file.Name.Name+" ") || file.Name.Name == "main" && text != ""
	}
	for pkg, has := range documented {
		test.True(t, has, test.Sprintf("%s has no doc comment", pkg))
	}
}

// Otherwise the names of files would decide the order of tables, routes and providers.
func TestNothingRegistersItselfByASideEffect(t *testing.T) {
	for _, file := range sourceFiles(t) {
		for _, decl := range file.Decls {
			test.False(t, runsForItsEffect(decl), test.Sprintf("%s has func init or var _ = f(); export a value, and add it to a list", file.path))
		}
	}
}

func runsForItsEffect(decl ast.Decl) bool {
	if function, ok := decl.(*ast.FuncDecl); ok {
		return function.Recv == nil && function.Name.Name == "init"
	}
	for _, spec := range decl.(*ast.GenDecl).Specs {
		// With a type, it only asserts that an interface is implemented.
		if value, ok := spec.(*ast.ValueSpec); ok && decl.(*ast.GenDecl).Tok == token.VAR && value.Names[0].Name == "_" && value.Type == nil {
			return true
		}
	}
	return false
}

// selectors yields the name after each dot in a file.
func (f sourceFile) selectors(yield func(*ast.SelectorExpr) bool) {
	for node := range ast.Preorder(f.File) {
		if selector, ok := node.(*ast.SelectorExpr); ok && !yield(selector) {
			return
		}
	}
}

// Which pointers of api.Job are set is known to model alone.
func TestLogicReadsCompiledGroups(t *testing.T) {
	const logic = "scheduler scheduler/placement scheduler/constraint nomad/control nomad/state client/lifecycle"
	// The first compares two specs and the second stores them. The third has a drain's Spec.
	const exempt = "scheduler/update.go nomad/state/jobs.go nomad/state/drains.go"
	for _, file := range sourceFiles(t) {
		if !matches(logic, file.pkg) || matches(exempt, file.path) {
			continue
		}
		for selector := range file.selectors {
			name := selector.Sel.Name
			test.False(t, name == "Spec" || name == "TaskSpec" || name == "TaskGroups" || name == "TaskGroup" && firstName(selector) != "api",
				test.Sprintf("%s reads %s; use model.Group", file.path, name))
		}
	}
}

func TestRoutesBuildNoCommands(t *testing.T) {
	files, commands := sourceFiles(t), map[string]bool{}
	for _, file := range files {
		if file.path != "model/kinds.go" {
			continue
		}
		for node := range ast.Preorder(file.File) {
			if kind, ok := node.(*ast.IndexExpr); ok && firstName(kind.X) == "since" {
				commands[firstName(kind.Index)] = true
			}
		}
	}
	must.MapContainsKey(t, commands, "RegisterJob")
	for _, file := range files {
		if !matches("agent/...", file.pkg) {
			continue
		}
		for selector := range file.selectors {
			test.False(t, firstName(selector) == "model" && commands[selector.Sel.Name],
				test.Sprintf("%s uses the command %s; give the service a method", file.path, selector.Sel.Name))
		}
	}
}
