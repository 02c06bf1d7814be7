package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/overstory-swarm/overstory/fleet"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"
	specPath   = "/openapi.json"
	root       = "/api/v1/"
	prefix     = root + "swarms"
)

func newServer(m *fleet.Manager, opts Options) *server {
	s := &server{fleet: m, opts: opts, echo: echo.New(), pacer: newPacer(), metrics: newProcessMetrics()}
	s.echo.HTTPErrorHandler = s.writeProblem
	s.echo.Pre(s.metrics.measure)
	s.echo.Use(unescapeParams, s.admit)
	s.huma = humaecho.NewV4(s.echo, humaConfig(m.Health().Version))

	s.describeTypes()
	s.openRoutes()
	s.tokenRoutes()
	s.swarmRoutes()
	s.outlineRoutes()
	s.runRoutes()
	s.workflowRoutes()
	s.pluginRoutes()
	s.runtimeRoutes()
	s.doctorRoutes()
	s.costRoutes()
	s.scorecardRoutes()
	s.agentRoutes()
	s.shellRoutes()
	s.exportRoutes()
	s.taskRoutes()
	s.trackerRoutes()
	s.worktreeRoutes()
	s.mailRoutes()
	s.purgeRoutes()
	s.mergeRoutes()
	s.forgeRoutes()
	s.instructionRoutes()
	s.noteRoutes()
	s.webhookRoutes()
	s.scheduleRoutes()
	s.feedRoutes()
	s.chatRoutes()
	s.mcpRoute()
	s.overstoryRoutes()
	s.restraintRoutes()
	s.backupRoutes()
	s.metricsRoute()
	s.overviewRoutes()
	s.consoleRoutes()
	return s
}

// unescapeParams does what echo leaves undone in a path that has an escaped slash.
func unescapeParams(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		for i, value := range c.ParamValues() {
			if plain, err := url.PathUnescape(value); err == nil && c.Request().URL.RawPath != "" {
				c.ParamValues()[i] = plain
			}
		}
		return next(c)
	}
}

func humaConfig(version string) huma.Config {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[problem](), reflect.TypeFor[swarm.Problem]())
	format := huma.Format{
		Marshal: func(w io.Writer, v any) error {
			encoder := json.NewEncoder(w)
			encoder.SetEscapeHTML(false) // hints are read with curl; nosniff keeps browsers off
			return encoder.Encode(v)
		},
		Unmarshal: decodeBody,
	}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "overstory-swarm", Version: version, Description: "A fleet manager for AI coding agents."},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats:                      map[string]huma.Format{echo.MIMEApplicationJSON: format, "json": format},
		DefaultFormat:                echo.MIMEApplicationJSON,
		RejectUnknownQueryParameters: true,
	}
}

func (s *server) openRoutes() {
	health := func(context.Context, *struct{}) (*body[swarm.Health], error) {
		return &body[swarm.Health]{s.fleet.Health()}, nil
	}
	huma.Register(s.huma, huma.Operation{OperationID: "health", Method: http.MethodGet, Path: healthPath, Summary: "Say that the fleet is up"}, health)
	// The fleet answers nothing until its swarms are open.
	ready := func(context.Context, *struct{}) (*body[swarm.Health], error) {
		health := s.fleet.Health()
		if health.Status == "draining" {
			return nil, newProblem(http.StatusServiceUnavailable, swarm.Draining, health.Problem, "an admin ends that with: ov undrain --fleet")
		}
		if health.Status == swarm.HealthStandby {
			return nil, newProblem(http.StatusServiceUnavailable, swarm.Unavailable, health.Problem, "check the NATS servers")
		}
		if health.Problem != "" {
			return nil, newProblem(http.StatusServiceUnavailable, swarm.DiskFull, health.Problem, "its log names the folder in which to make room")
		}
		return &body[swarm.Health]{health}, nil
	}
	huma.Register(s.huma, huma.Operation{OperationID: "ready", Method: http.MethodGet, Path: readyPath, Summary: "Say that the fleet takes work"}, ready)
	s.echo.GET(specPath, func(c echo.Context) error { return c.JSON(http.StatusOK, s.huma.OpenAPI()) })
}

// A route is one operation.
type route struct {
	pattern string // the method, and a path: the whole one, or what follows /api/v1/swarms
	who     audience
	status  int
	id      string
	summary string
}

// A call is a request that its route's audience lets in.
type call struct {
	by      swarm.Caller
	swarmID string
	key     string // for idempotency, if it is a create
}

type callKey struct{}

// body is an input or an output that is only a JSON body.
type body[T any] struct{ Body T }

func answer[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

// operation describes a route to huma, and guards it before its body is read.
func (s *server) operation(rt route) huma.Operation {
	method, path, _ := strings.Cut(rt.pattern, " ")
	if !strings.HasPrefix(path, root) {
		path = prefix + path
	}
	op := huma.Operation{
		OperationID: rt.id, Summary: rt.summary, Method: method, Path: path, DefaultStatus: rt.status,
		Security:     []map[string][]string{{"token": {}}},
		MaxBodyBytes: s.fleet.Limits().RequestBody, BodyReadTimeout: readTimeout,
	}
	if strings.Contains(path, "{swarmId}") {
		op.Parameters = []*huma.Param{{Name: "swarmId", In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}}}
	}
	creates := rt.status == http.StatusCreated
	if creates {
		op.Parameters = append(op.Parameters, keyParam)
	}
	op.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		swarmID := ctx.Param("swarmId")
		by, err := authorize(ctx.Context(), rt.who, swarmID)
		if err != nil {
			s.writeProblem(err, humaecho.UnwrapV4(ctx))
			return
		}
		c := call{by: by, swarmID: swarmID}
		if creates {
			c.key = ctx.Header(keyHeader)
		}
		next(huma.WithValue(ctx, callKey{}, c))
	}}
	return op
}

// register adds an operation whose handler returns plain errors.
func register[In, Out any](s *server, op huma.Operation, handler func(context.Context, call, *In) (*Out, error)) {
	huma.Register(s.huma, op, func(ctx context.Context, in *In) (out *Out, err error) {
		c := ctx.Value(callKey{}).(call)
		if c.key != "" {
			c.by.Receipt, err = receiptFor(c, op.OperationID, in)
		}
		if err == nil {
			out, err = handler(ctx, c, in)
		}
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return out, nil
	})
}

// handle adds a route that a swarm's supervisor answers with a record.
func handle[In, Out any](s *server, rt route, handler func(context.Context, fleet.Supervisor, swarm.Caller, *In) (Out, error)) {
	register(s, s.operation(rt), func(ctx context.Context, c call, in *In) (*body[Out], error) {
		supervisor, err := s.fleet.Supervisor(c.swarmID)
		if err != nil {
			return nil, err
		}
		return answer(handler(ctx, supervisor, c.by, in))
	})
}
