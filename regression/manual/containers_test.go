package manual

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// No image is pulled. Busybox stands in under each name, and keeps to the real image's port, paths and variables.
func standIn(engine *harness.Engine, image, script string) {
	engine.Import(image, harness.ImageConfig{"Cmd": []string{"/bin/sh", "-c", "trap exit INT TERM; " + script + " & wait"}})
}

func TestContainerExamplesRun(t *testing.T) {
	t.Parallel()
	harness.RequireProgram(t, "traefik")
	engine := harness.Docker(t)
	for _, image := range []string{"nginx:1.27", "nginx:1.28"} {
		standIn(engine, image, "echo "+image+" > /tmp/index.html; httpd -f -p 80 -h /tmp")
	}
	standIn(engine, "postgres:17", `cd /var/lib/postgresql/data; echo "$POSTGRES_PASSWORD" >> starts; cat starts; httpd -f -p 5432`)
	engine.Import("traefik:v3.7", harness.ImageConfig{"Entrypoint": []string{"/traefik"}, "Cmd": []string{}})
	c := harness.Start(t, harness.Layout{Combined: 1, ACLs: true, TLS: true, Config: engine.Config("volumes { enabled = true }")})

	port := runTraefik(t, c)
	awaitPage := func(host, want string) {
		c.Await(want+" from "+host, func() bool { return fetch(port, host) == want+"\n" })
	}
	register(t, c, hurried(t, c, "web"))
	register(t, c, hurried(t, c, "canary"))
	checkPostgres(t, c)
	awaitPage("web.example.com", "nginx:1.27")
	awaitPage("app.example.com", "nginx:1.27")
	c.Await("Traefik to pass its check", func() bool {
		allocs, _, _ := c.API().Jobs().Allocations("traefik", false, nil)
		checks, _ := c.API().Allocations().Checks(allocs[0].ID, nil)
		for _, check := range checks {
			return check.Status == "success"
		}
		return false
	})

	awaitHealthy(c, "canary", 0, 3)
	register(t, c, hurried(t, c, "canary", "-var", "image=nginx:1.28"))
	awaitHealthy(c, "canary", 1, 1)
	listed, _, err := c.API().Services().Get("app", nil)
	must.NoError(t, err)
	must.Len(t, 4, listed)
	hidden := slices.DeleteFunc(listed, func(s *api.ServiceRegistration) bool { return slices.Contains(s.Tags, "traefik.enable=true") })
	must.Len(t, 1, hidden)
	must.Eq(t, "nginx:1.28\n", fetch(hidden[0].Port, ""))
	c.MustRun("job", "promote", "-detach", "canary")
	awaitPage("app.example.com", "nginx:1.28")
}

// runTraefik mounts the real program into the stand-in, with the libraries that it needs.
func runTraefik(t *testing.T, c *harness.Cluster) (port int) {
	t.Helper()
	program, err := harness.FindBinary("traefik")
	must.NoError(t, err)
	volumes := []string{program + ":/traefik:ro"}
	for _, dir := range []string{"/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			volumes = append(volumes, dir+":"+dir+":ro")
		}
	}
	port = harness.Port()
	job := hurried(t, c, "traefik", "-var", fmt.Sprint("port=", port))
	job.TaskGroups[0].Tasks[0].Config["volumes"] = volumes
	register(t, c, job)
	return port
}

// checkPostgres has the second allocation find what the first one wrote.
func checkPostgres(t *testing.T, c *harness.Cluster) {
	t.Helper()
	c.MustRun("volume", "create", inRepo(t, "examples/postgres.volume.hcl"))
	c.MustRun("var", "put", "nomad/jobs/postgres", "password=sesame")
	for _, starts := range []string{"sesame\n", "sesame\nsesame\n"} {
		c.MustRun("job", "run", "-detach", example(t, "postgres"))
		awaitLog(c, "postgres", "postgres", starts)
		c.MustRun("job", "stop", "postgres")
	}
}

func awaitHealthy(c *harness.Cluster, job string, version uint64, n int) {
	c.Await(fmt.Sprintf("%d healthy allocations of version %d", n, version), func() bool {
		d, _, _ := c.API().Jobs().LatestDeployment(job, nil)
		return d != nil && d.JobVersion == version && d.TaskGroups["app"].HealthyAllocs == n
	})
}

// fetch returns nothing for a request that fails.
func fetch(port int, host string) string {
	request, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/", port), nil)
	request.Host = host
	response, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
