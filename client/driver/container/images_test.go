package container

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/regression/harness"
)

// from is the config of a task whose image is in a registry without TLS.
func from(engine *harness.Engine, image string, auth keys) keys {
	if engine.Driver == "podman" {
		image, auth["tls_verify"] = "docker://"+image, false
	}
	return keys{"image": image, "auth": auth}
}

// installHelper puts docker-credential-test on the PATH.
func installHelper(dir string) error {
	const script = "#!/bin/sh\nread server; case $1-$server in get-127.0.0.1:*) echo '{\"Username\": \"me\", \"Secret\": \"s3cret\"}';; *) exit 1;; esac\n"
	if err := os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(script), 0o755); err != nil {
		return err
	}
	return os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func pullAuth(t *testing.T, engine *harness.Engine) {
	registry := harness.NewRegistry(t, "me:s3cret")
	file := filepath.Join(t.TempDir(), "config.json")
	entry := base64.StdEncoding.EncodeToString([]byte("me:s3cret"))
	must.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"auths": {"https://%s": {"auth": %q}}}`, registry.Address, entry), 0o600))
	pull := func(image string, auth keys, edit func(*plugin.Config)) error {
		_, err := newRig(t, engine, edit).prepare("true", from(engine, image, auth))
		must.Eq(t, err == nil, engine.HasImage(image), must.Sprint(err))
		return err
	}
	must.NoError(t, pull(registry.Image("task"), keys{"username": "me", "password": "s3cret"}, nil))
	must.NoError(t, pull(registry.Image("file"), keys{}, func(p *plugin.Config) { p.AuthFile = file }))
	must.NoError(t, pull(registry.Image("helper"), keys{}, func(p *plugin.Config) { p.AuthHelper = "test" }))
	err := pull(registry.Image("wrong"), keys{"username": "me", "password": "guess"}, nil)
	must.ErrorContains(t, err, "unauthorized")
	must.StrNotContains(t, err.Error(), "guess")

	open, broken := harness.NewRegistry(t, ""), func(p *plugin.Config) { p.AuthHelper = "absent" }
	must.ErrorContains(t, pull(open.Image("soft"), keys{}, broken), "docker-credential-absent")
	config := from(engine, open.Image("soft"), keys{})
	config["auth_soft_fail"] = true
	_, err = newRig(t, engine, broken).prepare("true", config)
	must.NoError(t, err)
}

func sharedPull(t *testing.T, engine *harness.Engine) {
	registry := harness.NewRegistry(t, "")
	config := func(key string, value any) keys {
		all := from(engine, registry.Image("slow"), keys{})
		all[key] = value
		return all
	}
	release := registry.Hold("slow")
	first := newRig(t, engine, nil)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		said, err := first.prepare("true", config("force_pull", false))
		test.NoError(t, err)
		test.StrContains(t, said, "Downloading image\nImage pull progress: ")
	})
	drivertest.Eventually(t, "the pull", func() bool { return registry.Pulls("slow") == 1 })

	// Another task joins that pull, and gives up without ending it.
	second := rigOn(t, first.Driver, drivertest.NewTask(t))
	_, err := second.prepare("true", config("image_pull_timeout", reports.First.String()))
	test.ErrorContains(t, err, "image_pull_timeout")
	test.Eq(t, 1, registry.Pulls("slow"))
	release()
	waiting.Wait()

	before := registry.Pulls("slow")
	said, err := second.prepare("true", config("force_pull", false))
	must.NoError(t, err)
	must.Eq(t, "", said)
	must.Eq(t, before, registry.Pulls("slow"))
	_, err = second.prepare("true", config("force_pull", true))
	must.NoError(t, err)
	must.Greater(t, before, registry.Pulls("slow"))
}

func loadArchive(t *testing.T, engine *harness.Engine) {
	const name = "localhost/loaded:1"
	r := newRig(t, engine, nil)
	archive := harness.ImageArchive(t, name, harness.ImageConfig{"WorkingDir": "/etc"})
	must.NoError(t, os.WriteFile(filepath.Join(r.task.Dir, "local/image.tar"), archive, 0o644))
	config := keys{"image": name, "load": "image.tar"}
	if engine.Driver == "podman" {
		config = keys{"image": "docker-archive:local/image.tar"}
	}
	output, _ := r.run("pwd", config)
	must.Eq(t, "/etc\n", output)
}

func TestImageCleanUp(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	const operators = "localhost/operators:1"
	engine.Import(operators, harness.ImageConfig{"User": "0"})
	registry, dir := harness.NewRegistry(t, ""), t.TempDir()
	d, stop := openDriver(t, engine, dir, nil)
	var rigs []*rig
	for _, image := range []string{operators, registry.Image("used"), registry.Image("used"), registry.Image("unused")} {
		r := &rig{t, d, drivertest.NewTask(t)}
		_, err := r.prepare("true", keys{"image": image})
		must.NoError(t, err)
		rigs = append(rigs, r)
	}
	stop()
	d, _ = openDriver(t, engine, dir, func(p *plugin.Config) { p.ImageDelay = 10 * time.Millisecond })
	for _, i := range []int{0, 1, 3} {
		rigOn(t, d, rigs[i].task).destroy()
	}
	drivertest.Eventually(t, "the removal", func() bool { return !engine.HasImage(registry.Image("unused")) })
	must.True(t, engine.HasImage(registry.Image("used")))
	rigOn(t, d, rigs[2].task).destroy()
	drivertest.Eventually(t, "the removal", func() bool { return !engine.HasImage(registry.Image("used")) })
	must.True(t, engine.HasImage(operators))
}
