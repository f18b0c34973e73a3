package main

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mcpretry/mcpretry/internal/configfile"
)

// oauthFlags say for a --url what a config file says under "oauth".
type oauthFlags struct {
	configfile.OAuth
	secretEnv string
}

func (f *oauthFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.Off, "no-sign-in", false, "never sign in to it")
	flags.StringVar(&f.ClientID, "client-id", "", "sign in as the registered OAuth client `ID`")
	flags.StringVar(&f.secretEnv, "client-secret-env", "", "whose secret is in the variable `VAR`")
	flags.StringVar(&f.ClientMetadataURL, "client-metadata-url", "", "or as the client that this `URL` describes")
	flags.StringVar(&f.RedirectURL, "redirect-url", "", "the client's `URL`, as http://localhost:PORT/callback")
	flags.Func("scope", "ask for this `SCOPE` and no others; repeatable", func(scopes string) error {
		f.Scopes = append(f.Scopes, strings.Fields(scopes)...)
		return nil
	})
}

func (f *oauthFlags) areGiven() bool {
	return f.Off || len(f.Scopes) > 0 || f.ClientID+f.secretEnv+f.ClientMetadataURL+f.RedirectURL != ""
}

func (f *oauthFlags) resolve() (configfile.OAuth, error) {
	oauth := f.OAuth
	switch oauth.ClientSecret = strings.TrimSpace(os.Getenv(f.secretEnv)); {
	case f.secretEnv != "" && f.ClientID == "":
		return oauth, usageError("--client-secret-env needs --client-id")
	case f.secretEnv != "" && oauth.ClientSecret == "":
		return oauth, unsetVariable(f.secretEnv)
	default:
		return oauth, nil
	}
}
