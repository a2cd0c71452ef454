package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover/drover/version"
)

const (
	outputDir   = "dist"
	noticesName = "THIRD-PARTY-NOTICES.txt"
)

// A release is one run of "make dist".
type release struct {
	// out becomes outputDir once it is complete, and work holds what goes into its files.
	out, work string
	nfpm      string
	modified  time.Time
	std       goModule
	manual    []member
}

func buildRelease(platforms []platform) (err error) {
	r := &release{out: outputDir + ".part"}
	if r.modified, err = sourceDate(); err != nil {
		return err
	}
	if r.std, err = standardLibrary(); err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "dist"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)
	if r.manual, err = manual(os.DirFS(".")); err != nil {
		return err
	}
	if err := errors.Join(r.stageManual(), os.RemoveAll(r.out), os.Mkdir(r.out, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(r.out)

	for _, p := range platforms {
		fmt.Println("building", p)
		if err := r.build(p); err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
	}
	if err := writeChecksums(r.out); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(outputDir), os.Rename(r.out, outputDir))
}

// sourceDate is the time of every packed file: SOURCE_DATE_EPOCH, or that of the last commit.
func sourceDate() (time.Time, error) {
	committed, _ := exec.Command("git", "log", "-1", "--format=%ct").Output() // a source archive has no git
	text := cmp.Or(os.Getenv("SOURCE_DATE_EPOCH"), strings.TrimSpace(string(committed)), fmt.Sprint(time.Now().Unix()))
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH is %q, not a number of seconds", text)
	}
	return time.Unix(seconds, 0).UTC(), nil
}

func (r *release) build(p platform) error {
	binary := filepath.Join(r.work, "nomad")
	if p.os() == "windows" {
		binary += ".exe"
	}
	packages, err := p.packages(mainPackage)
	if err != nil {
		return err
	}
	text, err := notices(packages, r.std)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.work, noticesName), text, 0o644); err != nil {
		return err
	}
	// CI compiles its tests with -trimpath too, and so has all but the link in its cache.
	if _, err := p.goCommand("build", "-trimpath", "-ldflags=-s -w", "-o", binary, mainPackage); err != nil {
		return err
	}

	files := []string{binary, "LICENSE", filepath.Join(r.work, noticesName), "examples/hello.nomad.hcl"}
	var packers errgroup.Group
	if p.os() == "linux" {
		if err := r.buildNfpm(); err != nil {
			return err
		}
		files = append(files, "packaging/nomad.service", "packaging/nomad.hcl")
		packers.Go(func() error { return r.pack(p, "deb") })
		packers.Go(func() error { return r.pack(p, "rpm") })
	}
	packers.Go(func() error { return r.archive(p, files) })
	return packers.Wait()
}

// archive packs files without their directories. The first is the program. For Linux it adds the manual.
func (r *release) archive(p platform, files []string) error {
	var members []member
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		members = append(members, member{filepath.Base(file), 0o644, content})
	}
	members[0].mode = 0o755
	if p.os() == "linux" {
		members = append(members, r.manual...)
	}

	write, extension := writeTarGz, "tar.gz"
	if p.os() == "windows" {
		write, extension = writeZip, "zip"
	}
	var packed bytes.Buffer
	if err := write(&packed, members, r.modified); err != nil {
		return err
	}
	name := fmt.Sprintf("drover_%s_%s_%s.%s", version.Drover, p.os(), p.arch(), extension)
	return os.WriteFile(filepath.Join(r.out, name), packed.Bytes(), 0o644)
}

// buildNfpm builds it from a module of its own, which keeps its dependencies out of Drover's.
func (r *release) buildNfpm() error {
	if r.nfpm != "" {
		return nil
	}
	r.nfpm = filepath.Join(r.work, "nfpm")
	_, err := platform("").goCommand("build", "-C", "packaging/nfpm", "-trimpath", "-ldflags=-s -w", "-o", r.nfpm, "github.com/goreleaser/nfpm/v2/cmd/nfpm")
	return err
}

func (r *release) pack(p platform, format string) error {
	cmd := exec.Command(r.nfpm, "package", "--config", "packaging/nfpm.yaml", "--packager", format, "--target", r.out)
	cmd.Env = append(os.Environ(), "ARCH="+p.arch(), "VERSION="+version.Drover, "COMPATIBLE="+version.Compatible, "BUILT="+r.work,
		fmt.Sprint("SOURCE_DATE_EPOCH=", r.modified.Unix()))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("making the %s: %w\n%s", format, err, out)
	}
	return nil
}
