package agent

import (
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/certs"
)

// expiryNotice is how long before its certificate expires an agent starts to warn, daily.
const expiryNotice = 14 * 24 * time.Hour

func (a *agent) openCertificates() (err error) {
	c, role := a.config, certs.Client
	if !c.TLS.HTTP && !c.TLS.RPC {
		return nil
	}
	if c.Server.Enabled {
		role = certs.Server
	}
	if a.certs, err = certs.Open(c.TLS.Settings, role, c.Region); err != nil {
		return err
	}
	c.TLS.InForce = a.certs.Settings
	go func() {
		a.checkCertificate()
		for retry.Sleep(a.ctx, 24*time.Hour) {
			a.checkCertificate()
		}
	}()
	return nil
}

// checkCertificate only logs: a client with a bad certificate must keep running its tasks.
func (a *agent) checkCertificate() {
	if err := a.certs.Flaw(); err != nil {
		a.logger.Named("tls").Error("peers will refuse this agent's certificate", "error", err)
	} else if expires := a.certs.Own().NotAfter; time.Until(expires) < expiryNotice {
		a.logger.Named("tls").Warn("this agent's certificate expires soon; replace it and send SIGHUP", "expires", expires)
	}
}

func (a *agent) reloadCertificates(fresh certs.Settings) {
	logger, running := a.logger.Named("tls"), a.config.TLS
	if fresh.HTTP != running.HTTP || fresh.RPC != running.RPC {
		logger.Warn("a change to tls.http or tls.rpc takes effect only after a restart")
	}
	if a.certs == nil {
		return
	}
	if err := a.certs.Reload(fresh); err != nil {
		logger.Error("cannot reload the certificates, so the old ones stay in use", "error", err)
		return
	}
	if closed := a.certs.CloseRefused(); closed > 0 {
		logger.Warn("closed connections whose peers the new settings refuse", "count", closed)
	}
	logger.Info("reloaded the certificates", "serial", a.certs.Own().SerialNumber, "expires", a.certs.Own().NotAfter)
	a.checkCertificate()
}

func (a *agent) rpcGuard() rpc.Guard {
	limits := a.config.Connections
	guard := rpc.Guard{HandshakeTimeout: limits.RPCHandshakeTimeout, MaxConnsPerClient: limits.RPCMaxConnsPerClient}
	if a.config.TLS.RPC {
		guard.Certs = a.certs
	}
	return guard
}
