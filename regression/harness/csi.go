package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/csiplugin/shared"
)

// CSIPluginID is the ID of the test plugin, in its jobs and its volumes.
const CSIPluginID = "test"

// CSISettings, CSIFault, CSICall and CSIJournal are described in regression/csiplugin/shared.
type (
	CSISettings = shared.Settings
	CSIFault    = shared.Fault
	CSICall     = shared.Call
	CSIJournal  = shared.Journal
)

// CSI is the storage system behind a cluster's test plugins. It knows each node
// by its agent's name, and attaches a single-node volume to one at a time. For an
// ordinary user its volumes are empty directories rather than mounts.
type CSI struct {
	// Dir holds the volumes and the journal, and Program is the static plugin.
	Dir, Program string
	cluster      *Cluster
}

// csiProgramDir holds the program alone, so that it can be a whole chroot.
func csiProgramDir() string { return filepath.Join(os.Getenv(rootEnv), "csi") }

var buildCSIPlugin = sync.OnceValue(func() error {
	repo, err := RepoRoot()
	if err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", csiProgramDir()+"/", "./regression/csiplugin")
	cmd.Dir, cmd.Env = repo, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the CSI plugin: %w\n%s", err, out)
	}
	return nil
})

// CSIClientConfig is the ClientConfig that CSI.Consumer needs: a chroot with only its program.
func CSIClientConfig() string {
	return fmt.Sprintf("client {\n chroot_env {\n  %q = \"/csibin\"\n }\n}\n", csiProgramDir())
}

// CSI makes the cluster's storage system. Call it once. A failed test prints its journal.
func (c *Cluster) CSI() *CSI {
	c.t.Helper()
	c.check(buildCSIPlugin())
	s := &CSI{Dir: filepath.Join(c.Dir, "storage"), Program: filepath.Join(csiProgramDir(), "csiplugin"), cluster: c}
	c.check(os.MkdirAll(s.Dir, 0o755))
	c.t.Cleanup(func() {
		if c.t.Failed() {
			var lines strings.Builder
			for _, call := range s.Journal() {
				fmt.Fprintln(&lines, call)
			}
			c.t.Logf("\n=== CSI journal\n%s", &lines)
		}
	})
	return s
}

// Argument completes the settings, and returns what follows "serve" on the plugin's
// command line. Its strings are interpolated, so Zone may be "${node.unique.name}".
func (s *CSI) Argument(settings CSISettings) string {
	s.cluster.t.Helper()
	settings.Storage, settings.ID, settings.Node = s.Dir, cmp.Or(settings.ID, CSIPluginID), "${node.unique.name}"
	encoded, err := json.Marshal(settings)
	s.cluster.check(err)
	return string(encoded)
}

// Task returns the driver, config and csi_plugin blocks of a raw_exec plugin of settings.Type.
func (s *CSI) Task(settings CSISettings) string {
	settings.OnHost = true
	return fmt.Sprintf("driver = \"raw_exec\"\nconfig {\n command = %q\n args = [\"serve\", %q]\n}\ncsi_plugin {\n id = %q\n type = %q\n health_timeout = %q\n}\n",
		s.Program, s.Argument(settings), cmp.Or(settings.ID, CSIPluginID), settings.Type, Patience)
}

// Job returns the job "csi-TYPE", with more HCL for its group. A controller is a
// service, and the other types are system jobs.
func (s *CSI) Job(settings CSISettings, group string) string {
	jobType := api.JobTypeSystem
	if settings.Type == "controller" {
		jobType = api.JobTypeService
	}
	return fmt.Sprintf(`job "csi-%s" {
  type = %q
  group "plugin" {
    restart {
      attempts = 20
      delay    = "100ms"
    }
    update { min_healthy_time = "10ms" }
    %s
    task "plugin" {
      %s
    }
  }
}`, settings.Type, jobType, group, s.Task(settings))
}

// Deploy runs the plugin on every client, and a controller unless the settings
// say monolith or NoController. It waits until all are healthy.
func (s *CSI) Deploy(settings CSISettings) {
	s.cluster.t.Helper()
	nodes, controllers := len(s.cluster.Clients()), 0
	settings.Type = cmp.Or(settings.Type, "node")
	s.cluster.Submit(s.Job(settings, ""))
	if settings.Type == "monolith" {
		controllers = nodes
	} else if !settings.NoController {
		settings.Type, controllers = "controller", 1
		s.cluster.Submit(s.Job(settings, ""))
	}
	s.AwaitHealthy(controllers, nodes)
}

// AwaitHealthy waits until the servers count exactly so many healthy plugins.
func (s *CSI) AwaitHealthy(controllers, nodes int) {
	s.cluster.t.Helper()
	s.cluster.Await(fmt.Sprintf("%d healthy controllers and %d healthy node plugins", controllers, nodes), func() bool {
		plugin, _, err := s.cluster.API().CSIPlugins().Info(CSIPluginID, nil)
		return err == nil && plugin.ControllersHealthy == controllers && plugin.NodesHealthy == nodes
	})
}

// VolumeFile writes a volume's specification, with more HCL, and returns its path.
func (s *CSI) VolumeFile(name, accessMode, more string) string {
	return s.cluster.File("volume-"+name+".hcl", fmt.Sprintf(
		"id = %[1]q\nname = %[1]q\ntype = \"csi\"\nplugin_id = %q\ncapability {\n access_mode = %q\n attachment_mode = \"file-system\"\n}\n%s\n",
		name, CSIPluginID, accessMode, more))
}

// Provision makes a volume behind the cluster's back, and returns its external ID.
func (s *CSI) Provision(name string) string {
	s.cluster.t.Helper()
	s.cluster.check(os.MkdirAll(s.VolumeDir(name), 0o755))
	s.cluster.check(os.Chmod(s.VolumeDir(name), 0o777))
	return shared.VolumeID(name)
}

// VolumeDir is where the files of the volume with this name really are.
func (s *CSI) VolumeDir(name string) string { return shared.VolumePath(s.Dir, shared.VolumeID(name)) }

// CSIVolumeBlock returns a group's volume "data", with more HCL.
func CSIVolumeBlock(source, accessMode, more string) string {
	return fmt.Sprintf("volume \"data\" {\n type = \"csi\"\n source = %q\n access_mode = %q\n attachment_mode = \"file-system\"\n %s\n}\n", source, accessMode, more)
}

// Consumer returns the body of an exec task that mounts the volume "data". It writes
// to it at its start, at its kill signal, and after lingering, and then exits.
func (s *CSI) Consumer(linger time.Duration) string {
	return fmt.Sprintf(`driver = "exec"
config {
  command = "/csibin/csiplugin"
  args    = ["consume", %q, "${NOMAD_ALLOC_ID}", "/data", %q]
}
volume_mount {
  volume      = "data"
  destination = "/data"
}
`, s.Dir, linger)
}

// Writers lists the allocations whose consumers have written the word to the volume:
// "started", "signalled" or "last-write".
func (s *CSI) Writers(name, word string) (allocs []string) {
	text, _ := os.ReadFile(filepath.Join(s.VolumeDir(name), shared.ConsumerFile)) // none may have written yet
	for line := range strings.Lines(string(text)) {
		if alloc, ok := strings.CutPrefix(line, word+" "); ok {
			allocs = append(allocs, strings.TrimSpace(alloc))
		}
	}
	return allocs
}

// Break makes a method, such as "NodeUnpublishVolume", misbehave in every plugin.
func (s *CSI) Break(method string, fault CSIFault) {
	s.cluster.t.Helper()
	encoded, err := json.Marshal(fault)
	s.cluster.check(err)
	path := shared.FaultPath(s.Dir, method)
	s.cluster.check(os.WriteFile(path+".new", encoded, 0o644))
	s.cluster.check(os.Rename(path+".new", path))
}

// Mend undoes Break, and lets calls that hang go on.
func (s *CSI) Mend(method string) {
	s.cluster.t.Helper()
	s.cluster.check(os.Remove(shared.FaultPath(s.Dir, method)))
}

// Journal returns what the plugins have written so far.
func (s *CSI) Journal() CSIJournal {
	s.cluster.t.Helper()
	journal, err := shared.Read(s.Dir)
	s.cluster.check(err)
	return journal
}

// Mounts lists what plugins have left mounted on a client.
func (s *CSI) Mounts(client *Agent) (points []string) {
	s.cluster.t.Helper()
	table, err := os.ReadFile("/proc/self/mounts")
	s.cluster.check(err)
	for line := range strings.Lines(string(table)) {
		point := strings.Fields(line)[1]
		if strings.HasPrefix(point, client.Dir+"/") && (strings.Contains(point, "/staging/") || strings.Contains(point, "/per-alloc/")) {
			points = append(points, point)
		}
	}
	slices.Sort(points)
	return slices.Compact(points)
}
