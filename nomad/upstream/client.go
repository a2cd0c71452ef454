package upstream

import (
	"fmt"
	"path/filepath"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

// clientVersion is the format of the client's database in every release that Drover knows.
const clientVersion = "3"

// Each subject has a function in these lists. It gets what upstream stored, and fills in its part of
// the handover. A key that none of them asks for, or passes, is named in a warning.
var (
	// clientNodeReaders run last, when the node has its Allocs.
	clientNodeReaders = []func(*clientState, *handover.Node) error{
		readNodeMeta,
		readPodmanPlugin,
		readClientVolumes,
		readLastSeen,
	}
	// clientAllocReaders run when the allocation has its Assigned and its Tasks.
	clientAllocReaders = []func(*clientAlloc, *handover.Alloc) error{
		readAllocHealth,
		readCSIMounts,
		readCredentials,
		readServicePrefix,
	}
	// clientTaskReaders run for every task, when it has its State and any Start has its StartedAt and Env.
	clientTaskReaders = []func(*clientTask, *handover.Task) error{
		readTaskFiles,
		readHelpers,
		readContainer,
		readTaskAddress,
	}
)

// clientState is a client's database, being read.
type clientState struct {
	decoder decoder
	// dir is the client's state directory, and root the top of its database.
	dir      string
	root     *clientBucket
	jobs     map[model.VersionKey]*model.Job
	warnings []string
}

// ReadClient reads the database in the state directory of upstream's client, and changes nothing.
// It fails if anything that may still run cannot be read, or while an agent has the database open.
func ReadClient(dir string) (*handover.Node, error) {
	path := filepath.Join(dir, ClientFile)
	root, err := loadClient(path)
	var node *handover.Node
	if err == nil {
		node, err = readClient(dir, root)
	}
	if err != nil {
		return nil, fmt.Errorf("reading upstream Nomad's client state in %s: %w", path, err)
	}
	return node, nil
}

func readClient(dir string, root *clientBucket) (*handover.Node, error) {
	if version := root.bucket("meta").get("version"); string(version) != clientVersion {
		return nil, fmt.Errorf("it has format %.20q, and Drover reads format %q", version, clientVersion)
	}
	c, node := &clientState{dir: dir, root: root, jobs: map[model.VersionKey]*model.Job{}}, new(handover.Node)
	var problems []string
	allocs := root.bucket("allocations")
	for _, id := range allocs.names() {
		stored := &clientAlloc{clientState: c, id: id, bucket: allocs.bucket(id)}
		switch alloc, err := stored.read(); {
		case err == nil:
			node.Allocs = append(node.Allocs, alloc)
		case stored.isOver():
			c.warn("%s, which has ended: %v", named("allocation", id), err)
		default:
			problems = append(problems, fmt.Sprintf("%s: %v", named("allocation", id), err))
		}
	}
	for _, read := range clientNodeReaders {
		if err := read(c, node); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) > 0 {
		return nil, oneLine(problems)
	}
	// Drover's client registers, fingerprints and runs checks afresh.
	root.pass("node", "node_identity", "check_results", "devicemanager")
	c.warnOfUnasked("the database", root)
	node.Warnings = c.warnings
	return node, nil
}

func (c *clientState) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *clientState) warnOfUnasked(what string, b *clientBucket) {
	if keys := b.unasked(); len(keys) > 0 {
		c.warn("%s has records that Drover does not know: %.200q", what, keys)
	}
}

func readNodeMeta(c *clientState, node *handover.Node) error {
	// The decoder leaves out nil pointers, which here are the keys that are unset.
	stored, err := decodeKey[map[string]raw](&c.decoder, c.root.bucket("nodemeta"), "meta")
	node.Meta = map[string]*string{}
	for key, encoded := range value(stored) {
		var text **string
		if text, err = decode[*string](&c.decoder, encoded); err != nil {
			break
		}
		node.Meta[key] = *text
	}
	if err != nil {
		return fmt.Errorf("the node's dynamic meta: %w", err)
	}
	return nil
}
