package snapshots

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// TestRecord writes the snapshots of one release of upstream to nomad/upstream/testdata. As root:
//
//	DROVER_RECORD=1 NOMAD_UPSTREAM=/path/to/nomad go test -count=1 -run TestRecord ./regression/snapshots
func TestRecord(t *testing.T) {
	if os.Getenv("DROVER_RECORD") == "" {
		t.Skip("set DROVER_RECORD to record upstream's snapshots again")
	}
	binary := harness.Upstream(t)
	version, err := harness.Version(t.Context(), binary)
	must.NoError(t, err)
	dir := recorded(t, version, "")
	must.NoError(t, errors.Join(os.RemoveAll(filepath.Join(dir, "keystore")), os.MkdirAll(dir, 0o755)))

	s := fill(t, binary, harness.CSIClientConfig())
	s.fillReplacements()
	storage := s.CSI()
	s.fillVolumes(storage)
	s.fillHostVolumes(storage)
	s.fillNodes()
	private := s.private()
	must.NoError(t, os.WriteFile(filepath.Join(dir, "whole.snap"), s.blank(s.save(), private), 0o644))
	if s.minor < 9 {
		must.NoError(t, os.CopyFS(filepath.Join(dir, "keystore"), os.DirFS(filepath.Join(s.Server().DataDir(), "server", "keystore"))))
	}
	s.fillUnsupported(storage)
	must.NoError(t, os.WriteFile(filepath.Join(dir, "refused.snap"), s.blank(s.save(), private), 0o644))
}

// fillReplacements adds an allocation that was rescheduled, and one that an operator stopped.
func (s *source) fillReplacements() {
	s.register(job("flaky", "batch", "", "restart { attempts = 0 }\nreschedule {\nattempts = 1\ninterval = \"24h\"\ndelay = \"5s\"\n}", harness.ShellTask("exit 3")))
	s.register(job("moved", "service", "", "update { max_parallel = 0 }", sleeper+"\nresources {\nnetwork {\nport \"old\" {}\n}\n}"))
	s.MustRun("alloc", "stop", "-detach", "-no-shutdown-delay", s.AwaitAllocs(1, "moved", "running")[0].ID)
	s.AwaitAllocs(1, "moved", "complete")
	s.AwaitAllocs(1, "moved", "running")
	s.AwaitAllocs(2, "flaky", "failed")
}

// held keeps a group from its main task. The exec driver of older releases does not work everywhere, and the claim comes before any task.
const held = "\ntask \"hold\" {\nlifecycle { hook = \"prestart\" }\n" + sleeper + "\n}"

func (s *source) fillVolumes(storage *harness.CSI) {
	storage.Deploy(harness.CSISettings{Type: "monolith"})
	s.MustRun("volume", "create", storage.VolumeFile("disk", "single-node-writer",
		"capacity_min = \"1MiB\"\nsecrets { password = \"hunter2\" }\nparameters { tier = \"fast\" }\nmount_options {\nfs_type = \"ext4\"\nmount_flags = [\"noatime\"]\n}"))
	s.register(job("db", "service", "", harness.CSIVolumeBlock("disk", "single-node-writer", "")+still+held, storage.Consumer(0)))
	s.AwaitAllocs(1, "db", "running")
}

func (s *source) fillHostVolumes(storage *harness.CSI) {
	if s.minor >= 10 {
		s.MustRun("volume", "create", s.File("host.hcl", "type = \"host\"\nname = \"scratch\"\nplugin_id = \"mkdir\"\ncapability {\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}"))
		s.register(job("cache", "service", "", "volume \"data\" {\ntype = \"host\"\nsource = \"scratch\"\n}\n"+still, storage.Consumer(0)))
		s.AwaitAllocs(1, "cache", "running")
	}
}

// fillNodes adds a node that drains, one that is down, and a purged job whose allocation still stops.
func (s *source) fillNodes() {
	on := func(name string) string {
		return fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}", name)
	}
	draining, gone := s.AddClient(""), s.AddClient("")
	s.register(job("slow", "batch", on(draining.Name), "", sleeper))
	s.register(job("lost", "service", on(gone.Name), "update { max_parallel = 0 }", sleeper))
	patience := "disconnect { lost_after = \"24h\" }"
	if s.minor < 8 {
		patience = "max_client_disconnect = \"24h\""
	}
	s.register(job("patient", "service", on(gone.Name), "update { max_parallel = 0 }\n"+patience, sleeper))
	s.register(job("purged", "service", on(draining.Name), "shutdown_delay = \"1h\"\nupdate { max_parallel = 0 }\nservice {\nname = \"purged\"\nprovider = \"nomad\"\n}", sleeper))
	for _, id := range []string{"slow", "lost", "patient", "purged"} {
		s.AwaitAllocs(1, id, "running")
	}
	s.MustRun("job", "stop", "-detach", "-purge", "purged")
	s.MustRun("node", "drain", "-enable", "-detach", "-yes", "-deadline", "1000h", "-ignore-system", "-m", "moving", draining.AwaitNode("ready").ID)
	gone.PowerOff()
	s.AwaitAllocs(1, "patient", "unknown")
}

func (s *source) fillUnsupported(storage *harness.CSI) {
	s.register(job("virtual", "service", "", "", "driver = \"qemu\"\nconfig { image_path = \"local/disk\" }"))
	s.register(job("meshed", "service", "", "network { mode = \"bridge\" }\nservice {\nname = \"meshed\"\nport = \"80\"\nconnect {\nsidecar_service {}\n}\n}", sleeper))
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must.NoError(s.t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	must.NoError(s.t, err)
	s.put("acl/auth-method", &api.ACLAuthMethod{
		Name: "sso", Type: "JWT", TokenLocality: "local", MaxTokenTTL: time.Hour,
		Config: &api.ACLAuthMethodConfig{JWTValidationPubKeys: []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))}},
	}, nil)
	s.put("acl/binding-rule", api.ACLBindingRule{AuthMethod: "sso", BindType: "role", BindName: "readers"}, nil)
	if s.minor >= 10 {
		s.MustRun("volume", "create", s.File("sticky.hcl", "type = \"host\"\nname = \"kept\"\nplugin_id = \"mkdir\"\nconstraint {\nattribute = \"${node.class}\"\nvalue = \"small\"\n}\ncapability {\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}"))
		s.register(job("stateful", "service", "", "volume \"data\" {\ntype = \"host\"\nsource = \"kept\"\nsticky = true\n}", storage.Consumer(0)))
		s.AwaitAllocs(1, "stateful", "running")
	}
}

func (s *source) save() []byte {
	stream, err := s.API().Operator().Snapshot(nil)
	must.NoError(s.t, err)
	defer stream.Close()
	packed, err := io.ReadAll(stream)
	must.NoError(s.t, err)
	return packed
}

// private lists what tells of this machine.
func (s *source) private() []string {
	root, err := harness.RepoRoot()
	must.NoError(s.t, err)
	host, err := os.Hostname()
	must.NoError(s.t, err)
	private := []string{filepath.Dir(s.Dir), root, host}
	// Upstream's nodes name the device that holds their directory.
	disk, err := exec.Command("df", "--output=source", s.Dir).Output()
	must.NoError(s.t, err)
	return append(private, strings.Fields(string(disk))[1])
}

// blanked keeps each length, so that nothing has to be decoded.
func blanked(body []byte, private []string) []byte {
	for _, text := range private {
		// A shorter one could match inside a key.
		if len(text) >= 6 {
			body = bytes.ReplaceAll(body, []byte(text), append([]byte(text[:1]), bytes.Repeat([]byte("x"), len(text)-1)...))
		}
	}
	return body
}

// blank overwrites what is private in a snapshot.
func (s *source) blank(packed []byte, private []string) []byte {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must.NoError(s.t, err)
	var out, sums bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	from, to := tar.NewReader(unpacker), tar.NewWriter(packer)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			must.NoError(s.t, errors.Join(to.Close(), packer.Close()))
			return out.Bytes()
		}
		must.NoError(s.t, err)
		body, err := io.ReadAll(from)
		must.NoError(s.t, err)
		body = blanked(body, private)
		if header.Name == "SHA256SUMS" {
			body = sums.Bytes()
		} else {
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(body), header.Name)
		}
		must.NoError(s.t, to.WriteHeader(header))
		_, err = to.Write(body)
		must.NoError(s.t, err)
	}
}
