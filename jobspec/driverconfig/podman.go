package driverconfig

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// PodmanName is the driver field of a task that podman runs.
const PodmanName = "podman"

// DecodePodman decodes an interpolated config. The error names every key that
// is unknown, missing or wrong.
func DecodePodman(config map[string]any) (*Container, error) { return decodePodman(config, false) }

func decodePodman(config map[string]any, uninterpolated bool) (*Container, error) {
	c := &Container{GroupNetworkWins: true}
	var profile string
	verify := true
	err := decodeContainer(PodmanName, config, uninterpolated, c.podmanKeys(&profile, &verify))
	if c.Auth.SkipTLSVerify = !verify; profile != "" {
		c.SecurityOpt = append(c.SecurityOpt, "apparmor="+profile)
	}
	return c, err
}

func (c *Container) podmanKeys(profile *string, verify *bool) fields {
	return c.keysWith(fields{
		"apparmor_profile": textField(profile),
		"arch":             textField(&c.Arch),
		"auth": blockField(fields{
			"username": textField(&c.Auth.Username), "password": textField(&c.Auth.Password), "tls_verify": boolField(verify),
		}),
		"devices":    listField(&c.Devices, parseDevice),
		"entrypoint": fieldFor(&c.Entrypoint, c.readEntrypoint),
		"image":      parsedField(&c.Image, c.parseTransport),
		"init_path":  textField(&c.InitPath),
		"logging": blockField(fields{
			"driver": choiceField(&c.LogDriver, "nomad", "journald"), "options": textMapField(&c.LogOptions),
		}),
		"memory_reservation": parsedField(&c.MemoryReservation, parseSize),
		"memory_swap":        parsedField(&c.MemorySwap, parseSwap),
		"memory_swappiness":  intField(&c.Swappiness, 0, 100),
		"os":                 textField(&c.OS),
		"selinux_opts":       c.securityField("label="),
		"socket":             textField(&c.Socket),
		"static_ips":         listField(new([]netip.Addr), c.addStaticIP),
		"static_mac":         parsedField(new(net.HardwareAddr), c.addStaticMAC),
		"static_macs":        listField(new([]net.HardwareAddr), c.addStaticMAC),
		"userns":             textField(&c.UsernsMode),
		"variant":            textField(&c.Variant),
		"volumes":            listField(&c.Volumes, parsePodmanVolume),
		"working_dir":        textField(&c.WorkDir),
	})
}

// readEntrypoint accepts a list, or the single string that older jobs use.
func (c *Container) readEntrypoint(value any, uninterpolated bool) error {
	if text, ok := value.(string); ok && text == "" {
		return nil
	} else if ok {
		value = []string{text}
	}
	return textsField(&c.Entrypoint).read(value, uninterpolated)
}

func (c *Container) parseTransport(text string) (string, error) {
	switch transport, rest, _ := strings.Cut(text, ":"); {
	case transport == "docker-archive" || transport == "oci-archive":
		if strings.HasPrefix(rest, "http://") || strings.HasPrefix(rest, "https://") {
			var err error
			if c.ArchiveURL, err = url.Parse(rest); err != nil || c.ArchiveURL.Host == "" {
				return "", fmt.Errorf("must have a valid URL after %q", transport+":")
			}
			return "", nil
		}
		if c.Archive, _, _ = strings.Cut(rest, ":"); c.Archive == "" {
			return "", fmt.Errorf("must name a file after %q", transport+":")
		}
		return "", nil
	case transport != "docker" && strings.HasPrefix(rest, "/"):
		return "", fmt.Errorf("has the transport %q, which is not supported; use docker://, docker-archive: or oci-archive:", transport) //nolint:staticcheck,revive // the colon is part of the name
	}
	return parseImage(strings.TrimPrefix(text, "docker://"))
}

// parsePodmanVolume also takes colons between the options.
func parsePodmanVolume(text string) (Volume, error) {
	if parts := strings.SplitN(text, ":", 3); len(parts) == 3 {
		text = parts[0] + ":" + parts[1] + ":" + strings.ReplaceAll(parts[2], ":", ",")
	}
	return parseVolume(text)
}

func parseSwap(text string) (int64, error) {
	if text == "-1" {
		return -1, nil
	}
	return parseSize(text)
}

// parseDevice reads HOST[:CONTAINER][:PERMISSIONS].
func parseDevice(text string) (d Device, err error) {
	parts := strings.Split(text, ":")
	if last := parts[len(parts)-1]; len(parts) > 1 && !strings.HasPrefix(last, "/") {
		d.Permissions, err = parsePermissions(last)
		parts = parts[:len(parts)-1]
	}
	if len(parts) > 2 || parts[0] == "" {
		return d, fmt.Errorf("must hold entries like HOST:CONTAINER:PERMISSIONS, not %q", text)
	}
	d.HostPath, d.ContainerPath = parts[0], parts[len(parts)-1]
	return d, err
}

func (c *Container) addStaticIP(text string) (netip.Addr, error) {
	ip, err := parseIP(text)
	dst := &c.IPv6
	if ip.Is4() {
		dst = &c.IPv4
	}
	if err == nil && dst.IsValid() && *dst != ip {
		return ip, errors.New("is supported with one IPv4 and one IPv6 address at most")
	}
	*dst = ip
	return ip, err
}

func (c *Container) addStaticMAC(text string) (net.HardwareAddr, error) {
	mac, err := parseMAC(text)
	if mac == nil {
		return nil, err
	} else if c.MAC != nil && !bytes.Equal(c.MAC, mac) {
		return nil, errors.New("is supported with one address at most")
	}
	c.MAC = mac
	return mac, nil
}
