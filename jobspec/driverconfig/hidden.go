package driverconfig

// The host's paths that exec and java tasks do not see, separated by spaces.
const (
	// HostSecrets are its password hashes and keys, with the names under which its tools back them up and replace them.
	HostSecrets = `/etc/shadow /etc/shadow- /etc/shadow+ /etc/nshadow /etc/gshadow /etc/gshadow- /etc/gshadow+ /etc/tcb
		/etc/security/opasswd /etc/security/opasswd.old /etc/security/nopasswd /var/backups/shadow.bak /var/backups/gshadow.bak
		/etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_dsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key
		/etc/credstore /etc/credstore.encrypted`

	// HostKeyStores hold keys that an operator may mean a task to have, as a volume with that very path.
	HostKeyStores = "/etc/ssl/private /etc/pki/tls/private /etc/krb5.keytab /etc/dropbear"
)
