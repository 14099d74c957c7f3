package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/sandbox/internal/rules"
)

// An object is JSON on its way to the API.
type object = map[string]any

// api reaches one namespace.
type api struct {
	client            *http.Client
	server, namespace string
}

// connect sends nothing.
func connect(config Config) (api, error) {
	if config.Server == "" {
		current, err := currentContext(config.Kubeconfig)
		if err != nil {
			return api{}, err
		}
		if config.Transport, err = newLogin(current, rules.OrDiscard(config.Log)); err != nil {
			return api{}, fmt.Errorf("the kubeconfig's current context: %w", err)
		}
		config.Server, config.Namespace = current.cluster.Server, cmp.Or(config.Namespace, current.namespace)
	}
	if !strings.Contains(config.Server, "://") {
		config.Server = "https://" + config.Server
	}
	// The transport would add the credentials to a redirected request too.
	client := &http.Client{Transport: config.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return api{client, strings.TrimSuffix(config.Server, "/"), cmp.Or(config.Namespace, "default")}, nil
}

// url returns the address of a resource such as "pods/NAME/log".
func (a api) url(resource string) string {
	group := "api/v1"
	if strings.HasPrefix(resource, "networkpolicies") {
		group = "apis/networking.k8s.io/v1"
	}
	return fmt.Sprintf("%s/%s/namespaces/%s/%s", a.server, group, url.PathEscape(a.namespace), resource)
}

// A status is the API's account of a failure, or of how a process ended.
type status struct {
	Status, Reason, Message string
	Details                 struct {
		Causes []struct{ Reason, Message string }
	}
}

func (s *status) Error() string { return s.Message }

func refusal(response *http.Response) error {
	s := &status{}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(s) != nil || s.Message == "" {
		s.Message = "the API server answered " + response.Status
	}
	return s
}

// because reports whether the API gave a reason such as "NotFound".
func because(err error, reason string) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Reason == reason
}

// do makes a request. The answer's first value is decoded into out, or all of it is copied if out is a writer.
func (a api) do(ctx context.Context, method, resource string, in, out any) error {
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in)
	}
	for tries := 10; ; tries-- {
		request, err := http.NewRequestWithContext(ctx, method, a.url(resource), bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"sag"}}
		response, err := a.client.Do(request)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		switch w, isWriter := out.(io.Writer); {
		case response.StatusCode >= 300:
			err = refusal(response)
		case isWriter:
			_, err = io.Copy(w, response.Body)
		case out != nil:
			err = json.NewDecoder(response.Body).Decode(out)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusTooManyRequests || tries == 0 {
			return err
		}
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		if err := pause(ctx, time.Duration(max(seconds, 1))*time.Second); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A pod has the fields that the driver reads.
type pod struct {
	Metadata struct {
		Name, UID, ResourceVersion, DeletionTimestamp string
		Labels, Annotations                           map[string]string
	}
	Status struct {
		Phase, Reason, Message, PodIP string
		Conditions                    []struct{ Type, Status, Reason, Message string }
		ContainerStatuses             []struct {
			State struct {
				Waiting, Terminated *struct {
					Reason, Message string
					ExitCode        int
				}
			}
		}
	}
}

// The kubelet tries every failure again. These match the messages of those that will not pass, and of those that will.
var (
	imageRefused = lazy.Compile(`(?i)not found|(manifest|name) unknown|denied|unauthorized|authentication required|403 forbidden|no match for platform|short.name`)
	nodeBusy     = lazy.Compile(`(?i)deadline ?exceeded|timed out|timeout|is reserved`)
)

// permanent reports whether a container would wait for ever.
func permanent(reason, message string) bool {
	switch reason {
	case "ErrImagePull", "ImagePullBackOff":
		return imageRefused.MatchString(message)
	case "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "CreateContainerConfigError", "CreateContainerError":
		return !nodeBusy.MatchString(message)
	}
	return false
}

// waitsFor returns what keeps a Pod from starting for now, or "".
func (p *pod) waitsFor() string {
	for _, c := range p.Status.Conditions {
		if c.Reason == "Unschedulable" {
			return c.Message
		}
	}
	for _, c := range p.Status.ContainerStatuses {
		if w := c.State.Waiting; w != nil && w.Message != "" {
			return w.Message
		}
	}
	return ""
}

// fault returns why the Pod has ended or will never run, or nil.
func (p *pod) fault() error {
	if p.Status.Reason == "Evicted" && strings.Contains(p.Status.Message, "ephemeral") {
		return fmt.Errorf("the Pod %s was evicted for lack of disk, so raise SAG_KUBERNETES_DISK: %s", p.Metadata.Name, p.Status.Message)
	}
	for _, c := range p.Status.Conditions {
		if c.Type == "DisruptionTarget" && c.Status == "True" {
			return fmt.Errorf("the Pod %s was evicted: %s", p.Metadata.Name, cmp.Or(c.Message, c.Reason))
		}
	}
	if p.Status.Reason == "Evicted" {
		return fmt.Errorf("the Pod %s was evicted: %s", p.Metadata.Name, p.Status.Message)
	}
	if p.Metadata.DeletionTimestamp != "" {
		return fmt.Errorf("the Pod %s was deleted", p.Metadata.Name)
	}
	for _, c := range p.Status.ContainerStatuses {
		if w := c.State.Waiting; w != nil && permanent(w.Reason, w.Message) {
			return fmt.Errorf("the Pod %s cannot start: %s", p.Metadata.Name, cmp.Or(w.Message, w.Reason))
		} else if t := c.State.Terminated; t != nil {
			return fmt.Errorf("the Pod %s ended with status %d: %s", p.Metadata.Name, t.ExitCode, cmp.Or(t.Message, t.Reason))
		}
	}
	if p.Status.Phase == "Failed" {
		return fmt.Errorf("the Pod %s failed: %s", p.Metadata.Name, cmp.Or(p.Status.Message, p.Status.Reason))
	}
	return nil
}

func (a api) pod(ctx context.Context, name string) (*pod, error) {
	p := &pod{}
	return p, a.do(ctx, http.MethodGet, "pods/"+name, nil, p)
}

func (a api) pods(ctx context.Context, selector string) ([]*pod, error) {
	var list struct{ Items []*pod }
	err := a.do(ctx, http.MethodGet, "pods?labelSelector="+url.QueryEscape(selector), nil, &list)
	return list.Items, err
}

// await looks at a Pod after each change, until done says so.
func (a api) await(ctx context.Context, name string, done func(*pod) bool) (*pod, error) {
	for {
		p, err := a.pod(ctx, name)
		if err != nil || done(p) {
			return p, err
		}
		var event struct{ Type string }
		query := url.Values{"watch": {"true"}, "fieldSelector": {"metadata.name=" + name}, "resourceVersion": {p.Metadata.ResourceVersion}, "timeoutSeconds": {"30"}}
		if a.do(ctx, http.MethodGet, "pods?"+query.Encode(), nil, &event) != nil || event.Type == "ERROR" {
			if err := pause(ctx, time.Second); err != nil {
				return p, err
			}
		}
	}
}

// remove deletes a Pod, and waits until its name is free.
func (a api) remove(ctx context.Context, p *pod) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	err := a.do(ctx, http.MethodDelete, "pods/"+p.Metadata.Name, object{"preconditions": object{"uid": p.Metadata.UID}}, nil)
	if err == nil {
		_, err = a.await(ctx, p.Metadata.Name, func(now *pod) bool { return now.Metadata.UID != p.Metadata.UID })
	}
	if err == nil || because(err, "NotFound") || because(err, "Conflict") {
		return nil
	}
	return fmt.Errorf("deleting the Pod %s: %w", p.Metadata.Name, err)
}
