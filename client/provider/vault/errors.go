package vault

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	vaultapi "github.com/hashicorp/vault/api"

	"github.com/drover/drover/model"
)

// refused reports whether Vault or the servers said no, as opposed to not answering.
func refused(err error) bool {
	if response, ok := errors.AsType[*vaultapi.ResponseError](err); ok {
		switch response.StatusCode {
		case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
			return true
		}
	}
	return model.KindOf(err) == model.NotFound || model.KindOf(err) == model.Invalid
}

// oneLine puts an error on one line.
func oneLine(err error) string {
	text := err.Error()
	if response, ok := errors.AsType[*vaultapi.ResponseError](err); ok {
		text = fmt.Sprintf("Vault answered %d: %s", response.StatusCode, strings.Join(response.Errors, "; "))
	}
	return strings.Join(strings.Fields(text), " ")
}
