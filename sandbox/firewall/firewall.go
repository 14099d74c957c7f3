// Package firewall keeps a workspace from private networks and link-local addresses. It is for
// drivers that give a workspace a network namespace of its own.
//
// The driver runs Helper in that namespace, out of the project's reach. Through it, Start writes
// nftables rules that let the internet pass at full speed, and that log and drop the first packet
// to any other address. The host then asks the Policy. It either opens the address and sends the
// packet again, or reports the refusal and resets the connection. The rules stay when the helper
// ends, and what is closed then stays closed.
package firewall

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/sandbox"
)

// Helper is a Perl program that needs CAP_NET_ADMIN and CAP_NET_RAW. It ends with its input.
//
//go:embed helper.pl
var Helper string

// Config describes a workspace's network.
type Config struct {
	Workspace sandbox.Info
	Settings  sandbox.Settings
	// Resolver, if valid, answers on port 53, besides those in the helper's /etc/resolv.conf.
	Resolver netip.Addr
	// Subnet, if valid, is the engine's network that holds the workspace and its services. Its first
	// address is the engine's host.
	Subnet netip.Prefix
}

// A frame between the host and the helper is one of these, a size, and that many bytes.
const (
	frameFile      = 'F' // from the helper: resolv.conf, then apt's sources
	frameLog       = 'L' // from the helper: netlink messages that hold logged packets
	frameReady     = 'R' // from the helper: the answer to frameSubscribe
	frameRules     = 'N' // a netlink batch, whose failure ends the helper
	frameSubscribe = 'S' // a netlink message, sent again while another helper has the log
	framePacket    = 'P' // an IP packet to send

	maxFrame = 1 << 20
)

// ErrHelper is wrapped when the helper has ended. Its standard error says why.
var ErrHelper = errors.New("cannot close private networks to the workspace, which takes a kernel with nftables (SAG_NETWORK=host does without)")

type firewall struct {
	policy  *Policy
	from    *bufio.Reader
	sending sync.Mutex
	to      io.Writer
}

// Start returns once the rules hold, and goes on deciding until the helper's output ends.
func Start(config Config, helperInput io.Writer, helperOutput io.Reader) error {
	f := &firewall{from: bufio.NewReader(helperOutput), to: helperInput}
	resolvConf, err := f.receive(frameFile)
	if err != nil {
		return err
	}
	aptSources, err := f.receive(frameFile)
	if err != nil {
		return err
	}
	f.policy = NewPolicy(config.Workspace, config.Settings, matches(aptHost, aptSources)...)
	resolvers := []netip.Addr{config.Resolver}
	for _, name := range matches(nameserver, resolvConf) {
		address, _ := netip.ParseAddr(name)
		resolvers = append(resolvers, address.WithZone(""))
	}
	f.send(frameRules, ruleset(f.policy, resolvers, config.Subnet))
	f.send(frameSubscribe, subscription())
	if _, err := f.receive(frameReady); err != nil {
		return err
	}
	go f.watch()
	return nil
}

var (
	nameserver = regexp.MustCompile(`(?m)^nameserver\s+(\S+)`)
	aptHost    = regexp.MustCompile(`https?://(?:[^/\s]*@)?([\w.-]+)`)
	comment    = regexp.MustCompile(`#.*`)
)

func matches(pattern *regexp.Regexp, file []byte) (found []string) {
	for _, match := range pattern.FindAllSubmatch(comment.ReplaceAll(file, nil), -1) {
		found = append(found, strings.ToLower(string(match[1])))
	}
	return found
}

func (f *firewall) watch() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var deciding errgroup.Group
	deciding.SetLimit(64)
	for {
		messages, err := f.receive(frameLog)
		if err != nil {
			return
		}
		for label, data := range loggedPackets(messages) {
			if p, ok := parsePacket(data); ok && label == labelQuery {
				f.policy.noteQuery(p.question())
			} else if ok {
				deciding.Go(func() error { f.decide(ctx, p); return nil })
			}
		}
	}
}

// decide answers a packet that was dropped, so that its sender need not wait to try again.
func (f *firewall) decide(ctx context.Context, p packet) {
	allowed := f.policy.check(ctx, p.to) == nil
	if allowed {
		f.send(frameRules, opening(p.to))
	}
	switch {
	case !p.isTCP():
	case allowed:
		f.send(framePacket, p.again())
	default:
		f.send(framePacket, p.reset())
	}
}

// send has no error to return: once the helper is gone, receive fails.
func (f *firewall) send(kind byte, data []byte) {
	f.sending.Lock()
	defer f.sending.Unlock()
	_, _ = f.to.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(data))), data...))
}

func (f *firewall) receive(kind byte) ([]byte, error) {
	var header struct {
		Kind byte
		Size uint32
	}
	if binary.Read(f.from, binary.BigEndian, &header) != nil {
		return nil, ErrHelper
	}
	if header.Kind != kind || header.Size > maxFrame {
		return nil, fmt.Errorf("%w: its helper broke the protocol", ErrHelper)
	}
	data := make([]byte, header.Size)
	if _, err := io.ReadFull(f.from, data); err != nil {
		return nil, ErrHelper
	}
	return data, nil
}
