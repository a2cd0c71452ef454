package container

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/drover/drover/client/driver/container/internal/smallfile"
)

// writeNameFiles gives a task in another container's network the /etc/hosts and
// /etc/resolv.conf that Docker would refuse to write for it.
func (s *spec) writeNameFiles() error {
	if s.config.Hostname != "" {
		return invalidf("a task that shares a network cannot have a hostname; set it in the group's network block")
	}
	host, files, extra := s.host, map[string]string{}, ""
	if s.joinsGroup() || len(host.ExtraHosts) > 0 {
		hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
		if network := s.task.Network; s.joinsGroup() {
			hosts += fmt.Sprintln(cmp.Or(network.IP, "127.0.0.1"), cmp.Or(network.Hostname, fmt.Sprintf("%.12s", network.Holder)))
		}
		for _, entry := range host.ExtraHosts {
			name, ip, _ := strings.Cut(entry, ":")
			if ip == "host-gateway" {
				return invalidf("extra_hosts: %q means nothing in a shared network; give an address", entry)
			}
			extra += fmt.Sprintln(ip, name)
		}
		files["hosts"] = hosts + extra
	}
	if len(host.DNS)+len(host.DNSSearch)+len(host.DNSOptions) > 0 {
		files["resolv.conf"] = resolvConf(host)
	}
	host.ExtraHosts, host.DNS, host.DNSSearch, host.DNSOptions = nil, nil, nil, nil
	for name, text := range files {
		path := filepath.Join(s.owner.dir, name)
		if s.mountsAt("/etc/" + name) {
			continue
		}
		var err error
		if name == "hosts" && s.joinsGroup() && s.holder != nil {
			path, err = s.shareHosts(path, text, extra)
		} else {
			err = writeReadable(path, text, os.O_TRUNC)
		}
		if err != nil {
			return err
		}
		s.bind(path, "/etc/"+name, s.plugin.SELinuxLabel)
	}
	return nil
}

// shareHosts adds a task's lines to the hosts file of its group, so that what one task writes there
// the others see. A task that gives a name another address than that file does gets one of its own.
func (s *spec) shareHosts(own, text, extra string) (path string, err error) {
	adopted := s.upstreamHosts()
	s.holder.mu.Lock()
	defer s.holder.mu.Unlock()
	// A network that is made anew starts afresh.
	path = filepath.Join(s.holder.dir, fmt.Sprintf("hosts-%.12s-%x", s.task.Network.Holder, s.task.Network.IP))
	wanted := text
	if adopted != "" {
		path, wanted = adopted, extra
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return path, writeReadable(path, text, os.O_EXCL)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	shared, err := smallfile.Read(file)
	known, missing := "\n"+string(shared)+"\n", ""
	for line := range strings.Lines(wanted) {
		if strings.Contains(known, "\n"+line) {
			continue
		}
		if _, name, _ := strings.Cut(line, " "); err != nil || strings.Contains(known, " "+name) {
			return own, writeReadable(own, text, os.O_TRUNC)
		}
		missing += line
	}
	if missing != "" && !bytes.HasSuffix(shared, []byte("\n")) {
		missing = "\n" + missing
	}
	return path, writeReadable(path, missing, os.O_APPEND)
}

// upstreamHosts is the file that the tasks in the network of an adopted holder share, if they have one.
func (s *spec) upstreamHosts() string {
	path := filepath.Join(filepath.Dir(s.task.Dir), "hosts")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || !s.holder.record().Adopted {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// A holder that the engine started again before it was adopted has another address.
	if text, _ := smallfile.Read(file); !bytes.Contains(text, []byte("\n"+s.task.Network.IP)) {
		return ""
	}
	return path
}

// writeReadable writes a file that every user may read, whatever the agent's umask.
func writeReadable(path, text string, flag int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Chmod(0o644), file.Close())
}

// resolvConf takes from the node's own file what the job leaves out.
func resolvConf(host *container.HostConfig) string {
	given := map[string]string{}
	for _, server := range host.DNS {
		given["nameserver"] += fmt.Sprintln("nameserver", server)
	}
	for keyword, words := range map[string][]string{"search": host.DNSSearch, "options": host.DNSOptions} {
		if len(words) > 0 {
			given[keyword] = fmt.Sprintln(keyword, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	text := given["nameserver"] + given["search"] + given["options"]
	// systemd's file names the servers behind its stub, which no other namespace can reach.
	own, err := os.ReadFile("/run/systemd/resolve/resolv.conf")
	if err != nil {
		own, _ = os.ReadFile("/etc/resolv.conf")
	}
	for line := range strings.Lines(string(own)) {
		if words := strings.Fields(line); len(words) > 1 && given[words[0]] == "" && slices.Contains([]string{"nameserver", "search", "options"}, words[0]) {
			text += strings.Join(words, " ") + "\n"
		}
	}
	return text
}

// mountsAt reports whether the job has put something of its own there.
func (s *spec) mountsAt(target string) bool {
	return slices.ContainsFunc(s.host.Binds, func(bind string) bool { return strings.Contains(bind+":", ":"+target+":") }) ||
		slices.ContainsFunc(s.host.Mounts, func(m mount.Mount) bool { return m.Target == target })
}
