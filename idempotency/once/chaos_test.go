package once_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/retry"
)

var chaosOrders = flag.Int("chaos.orders", 350, "the number of orders in TestChaos")

const (
	// The script .ci/with-postgres sets this variable.
	postgresVariable = "MCPRETRY_TEST_POSTGRES"
	// replicaVariable makes the test binary a replica, on the database that it names.
	replicaVariable = "MCPRETRY_TEST_REPLICA"
)

func TestMain(m *testing.M) {
	if source := os.Getenv(replicaVariable); source != "" {
		log.Fatal(serveReplica(source))
	}
	os.Exit(m.Run())
}

// serveReplica prints its address, and serves until it is killed or its input ends.
func serveReplica(source string) error {
	db, err := sql.Open("pgx", source)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	store, err := sqlstore.OpenPostgresDB(context.Background(), db)
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(ctx context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, order, error) {
		_, err := db.ExecContext(ctx, `INSERT INTO orders VALUES ($1)`, o.N)
		time.Sleep(5 * time.Millisecond)
		return nil, o, err
	})
	server.AddReceivingMiddleware(once.Middleware(&once.Options{Store: store}))
	web := httptest.NewServer(stateless(server))
	fmt.Println(web.Listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	return io.EOF
}

// newPostgres returns the source of an empty schema, and a connection to it.
func newPostgres(t testing.TB) (string, *sql.DB) {
	if os.Getenv(postgresVariable) == "" {
		t.Skip(postgresVariable + " is not set")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	source := os.Getenv(postgresVariable) + " search_path=" + schema
	db, err := sql.Open("pgx", source)
	if err == nil {
		_, err = db.Exec("CREATE SCHEMA " + schema + "; CREATE TABLE orders (n bigint)")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = db.Exec("DROP SCHEMA " + schema + " CASCADE")
		_ = db.Close()
	})
	return source, db
}

type replica struct {
	process *exec.Cmd
	address string
}

func startReplica(t *testing.T, source string) *replica {
	r := &replica{process: exec.Command(os.Args[0])}
	r.process.Env, r.process.Stderr = append(os.Environ(), replicaVariable+"="+source), os.Stderr
	_, _ = r.process.StdinPipe() // These fail only after the start.
	out, _ := r.process.StdoutPipe()
	if err := r.process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.kill)
	if _, err := fmt.Fscanln(out, &r.address); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *replica) kill() { _, _ = r.process.Process.Kill(), r.process.Wait() }

// Three processes share one PostgreSQL and are killed at random, behind a balancer that also loses replies.
func TestChaos(t *testing.T) {
	const ordersPerKill, atOnce = 100, 8
	source, db := newPostgres(t)
	t.Parallel()
	var replicas [3]atomic.Pointer[replica]
	for i := range replicas {
		replicas[i].Store(startReplica(t, source))
	}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", replicas[mathrand.N(len(replicas))].Load().address
			r.Out.Host = ""
		},
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Header.Get("Mcp-Method") == "tools/call" && mathrand.N(20) == 0 {
				return net.ErrClosed
			}
			return nil
		},
		ErrorLog: log.New(io.Discard, "", 0),
	})
	defer balancer.Close()
	c := dial(t, balancer.URL, client.Options{Retry: retry.Policy{MaxAttempts: 30}})

	outcomes, kills := make([]client.Outcome, *chaosOrders), 0
	var calls sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for n := range outcomes {
		slots <- struct{}{}
		// A call that waits for a dead replica's lease gives up its slot.
		free := sync.OnceFunc(func() { <-slots })
		time.AfterFunc(time.Second, free)
		calls.Go(func() {
			defer free()
			outcomes[n] = c.Do(t.Context(), plain(n))
		})
		if n%ordersPerKill == ordersPerKill-1 {
			next := startReplica(t, source)
			time.AfterFunc(mathrand.N(20*time.Millisecond), func() { _ = replicas[mathrand.N(len(replicas))].Swap(next).process.Process.Kill() })
			kills++
		}
	}
	calls.Wait()

	inDoubt, replays := 0, 0
	for n, outcome := range outcomes {
		var placed int
		if err := db.QueryRow(`SELECT count(*) FROM orders WHERE n = $1`, n).Scan(&placed); err != nil {
			t.Fatal(err)
		}
		saysCutOff := outcome.Unknown && outcome.Code == "idempotency_outcome_unknown"
		switch {
		case placed <= 1 && saysCutOff:
			inDoubt++
		case placed != 1 || outcome.Err() != nil:
			t.Errorf("order %d was placed %d times: %v", n, placed, outcome)
		case outcome.Replayed():
			replays++
		}
	}
	var pending int
	if err := db.QueryRow(`SELECT count(*) FROM mcpretry_operations WHERE state = $1`, idempotency.Pending).Scan(&pending); err != nil || pending != inDoubt {
		t.Errorf("%d calls were cut off, but an operator sees %d (%v)", inDoubt, pending, err)
	}
	t.Logf("%d orders, %d kills: %d replayed, %d in doubt", len(outcomes), kills, replays, inDoubt)
}
