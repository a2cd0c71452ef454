package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
)

// A typeChecker finds what would keep Drover's own packages from compiling for a
// platform. It skips the function bodies of all others, and so takes seconds where
// a cross-compile takes minutes.
type typeChecker struct {
	positions *token.FileSet
	// parsed is shared between platforms, since most files are.
	parsed map[string]*ast.File
}

func newTypeChecker() *typeChecker {
	return &typeChecker{positions: token.NewFileSet(), parsed: map[string]*ast.File{}}
}

func (c *typeChecker) check(p platform, program string) error {
	packages, err := p.packages(program)
	if err != nil {
		return err
	}
	var problems []error
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for _, pkg := range packages {
		if checked[pkg.ImportPath] != nil {
			continue
		}
		own := pkg.Module != nil && pkg.Module.Main
		files, err := c.parse(pkg, own)
		if err != nil {
			return err
		}
		config := types.Config{
			IgnoreFuncBodies: !own,
			Sizes:            types.SizesFor("gc", p.arch()),
			Importer:         importer{checked, pkg.ImportMap},
			Error:            func(err error) { problems = append(problems, err) },
		}
		checked[pkg.ImportPath], _ = config.Check(pkg.ImportPath, c.positions, files, nil) // Error has had them all
	}
	return errors.Join(problems...)
}

func (c *typeChecker) parse(pkg goPackage, own bool) (files []*ast.File, err error) {
	for _, name := range pkg.GoFiles {
		path := filepath.Join(pkg.Dir, name)
		if c.parsed[path] == nil {
			if c.parsed[path], err = parser.ParseFile(c.positions, path, nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
			if !own {
				emptyBodies(c.parsed[path])
			}
		}
		files = append(files, c.parsed[path])
	}
	return files, nil
}

// emptyBodies frees the memory of what is not checked.
func emptyBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil {
			function.Body.List = nil
		}
	}
}

type importer struct {
	checked map[string]*types.Package
	renamed map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if vendored, ok := i.renamed[path]; ok {
		path = vendored
	}
	if pkg := i.checked[path]; pkg != nil {
		return pkg, nil
	}
	return nil, fmt.Errorf("go list did not name %s", path)
}
