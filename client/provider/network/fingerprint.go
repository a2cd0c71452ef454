package network

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/containernetworking/cni/libcni"

	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/model"
)

const (
	// Asking each plugin for its version starts a process, which can wait until the agent is up.
	firstVersions    = time.Second
	fingerprintEvery = 30 * time.Second
	versionTimeout   = 5 * time.Second
)

func (h *host) keepFingerprint(ctx context.Context) {
	var versions map[string]string
	var known []string
	for pause := firstVersions; retry.Sleep(ctx, pause); pause = fingerprintEvery {
		if plugins := h.plugins(); !slices.Equal(plugins, known) {
			known, versions = plugins, versionsOf(ctx, plugins)
		}
		h.fingerprint(versions)
	}
}

func (h *host) fingerprint(attributes map[string]string) {
	var modes []string
	if canMakeNamespaces() {
		modes = append(modes, "none")
		plugins := h.plugins()
		if !slices.ContainsFunc([]string{"bridge", "host-local", "firewall", "portmap"}, func(needed string) bool {
			return !slices.ContainsFunc(plugins, func(path string) bool { return filepath.Base(path) == needed })
		}) {
			modes = append(modes, "bridge")
		}
		for _, listName := range slices.Sorted(maps.Keys(h.lists())) {
			modes = append(modes, "cni/"+listName)
		}
	}
	h.node.SetFacts(ID, func(facts *model.NodeFacts) {
		facts.NetworkModes = modes
		maps.Copy(facts.Attributes, attributes)
	})
}

// plugins lists the programs in the plugin directories. Of two with one name, the one that is used comes last.
func (h *host) plugins() (paths []string) {
	for _, dir := range slices.Backward(h.PluginDirs) {
		entries, _ := os.ReadDir(dir) // one that cannot be read offers none
		for _, entry := range entries {
			if !entry.IsDir() {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

func versionsOf(ctx context.Context, plugins []string) map[string]string {
	versions, pattern := map[string]string{}, regexp.MustCompile(`v?\d+\.\d+\.\d+\S*`)
	for _, path := range plugins {
		ctx, cancel := context.WithTimeout(ctx, versionTimeout)
		printed, err := blocking.Call(ctx, exec.CommandContext(ctx, path).CombinedOutput)
		cancel()
		// Further lines list the versions of the protocol.
		firstLine := regexp.MustCompile(`^.*`).Find(printed)
		if version := pattern.Find(firstLine); err == nil && version != nil {
			versions["plugins.cni.version."+filepath.Base(path)] = string(version)
		}
	}
	return versions
}

// lists reads the configured networks. Of two with one name, the first file wins.
func (h *host) lists() map[string]json.RawMessage {
	lists := map[string]json.RawMessage{}
	files, _ := libcni.ConfFiles(h.ConfigDir, []string{".conflist", ".conf", ".json"})
	slices.Sort(files)
	for _, file := range files {
		list, err := readList(file)
		if err != nil {
			if _, warned := h.warned.LoadOrStore(file+err.Error(), true); !warned {
				h.node.Logger.Warn("skipping a CNI network", "file", file, "error", err)
			}
		} else if lists[list.Name] == nil {
			lists[list.Name] = list.Bytes
		}
	}
	return lists
}

func readList(file string) (*libcni.NetworkConfigList, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text = textfile.DecodeUnchecked(text)
	if filepath.Ext(file) == ".conflist" {
		return libcni.ConfListFromBytes(text)
	}
	var single struct {
		Name       string `json:"name"`
		CNIVersion string `json:"cniVersion"`
	}
	if err := json.Unmarshal(text, &single); err != nil {
		return nil, err
	}
	return libcni.ConfListFromBytes(fmt.Appendf(nil, `{"name":%q,"cniVersion":%q,"plugins":[%s]}`, single.Name, single.CNIVersion, text))
}
