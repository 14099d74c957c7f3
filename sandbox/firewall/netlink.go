package firewall

import (
	"bytes"
	"encoding/binary"
	"iter"
	"net"
	"net/netip"
	"slices"
)

// The numbers in this file are those of linux/netfilter/nf_tables.h and nfnetlink_log.h. They are
// written out because the host may not be Linux, nor have the nft program.

// native is the byte order of every platform that a workspace runs on.
var native = binary.LittleEndian

const (
	table    = "sag"
	logGroup = 1

	familyInet      = 1
	nftables, nflog = 10, 4 // subsystems
	create, atEnd   = 0x400, 0x800
	nested          = 0x8000
)

func attribute(kind uint16, values ...[]byte) []byte {
	value := slices.Concat(values...)
	header := native.AppendUint16(native.AppendUint16(nil, uint16(4+len(value))), kind)
	return slices.Concat(header, value, make([]byte, -len(value)&3))
}

func nest(kind uint16, attributes ...[]byte) []byte { return attribute(kind|nested, attributes...) }
func text(kind uint16, s string) []byte             { return attribute(kind, []byte(s+"\x00")) }
func data(kind uint16, value []byte) []byte         { return nest(kind, attribute(1, value)) }
func short(n uint16) []byte                         { return binary.BigEndian.AppendUint16(nil, n) }

func number(kind uint16, n int) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, uint32(n)))
}

// message is a request that is answered only if it fails.
func message(kind, flags uint16, family byte, resource uint16, attributes ...[]byte) []byte {
	body := slices.Concat([]byte{family, 0}, short(resource), slices.Concat(attributes...))
	header := native.AppendUint16(native.AppendUint16(native.AppendUint32(nil, uint32(16+len(body))), kind), flags|1)
	return slices.Concat(header, make([]byte, 8), body)
}

func batch(messages []byte) []byte {
	return slices.Concat(message(16, 0, 0, nftables), messages, message(17, 0, 0, nftables))
}

func change(kind, flags uint16, attributes ...[]byte) []byte {
	return message(nftables<<8|kind, flags, familyInet, 0, text(1, table), slices.Concat(attributes...))
}

func newTable() []byte            { return change(0, create) }
func deleteTable() []byte         { return change(2, 0) }
func newChain(name string) []byte { return change(3, create, text(3, name)) }

// newOutputChain sees packets before Docker's NAT changes the port of a query.
func newOutputChain(name string) []byte {
	const hook, priority = 3, -150
	return change(3, create, text(3, name), nest(4, number(1, hook), number(2, priority)), text(7, "filter"))
}

func newRule(chain string, expressions ...[]byte) []byte {
	return change(6, create|atEnd, text(2, chain), nest(4, expressions...))
}

func expression(name string, attributes ...[]byte) []byte {
	return nest(1, text(1, name), nest(2, attributes...))
}

// These load, change and compare register 1.

const ipHeader, transportHeader = 1, 2

func meta(key int) []byte { return expression("meta", number(1, 1), number(2, key)) }

func payload(header, offset, size int) []byte {
	return expression("payload", number(1, 1), number(2, header), number(3, offset), number(4, size))
}

func mask(bits []byte) []byte {
	return expression("bitwise", number(1, 1), number(2, 1), number(3, len(bits)), data(4, bits), data(5, make([]byte, len(bits))))
}

func is(value ...byte) []byte { return expression("cmp", number(1, 1), number(2, 0), data(3, value)) }
func isNot(value ...byte) []byte {
	return expression("cmp", number(1, 1), number(2, 1), data(3, value))
}

// These match packets.

const metaInterface, metaUser, metaFamily, metaProtocol = 5, 10, 15, 16

func loopback() []byte { return append(meta(metaInterface), is(native.AppendUint32(nil, 1)...)...) }
func notUser(id uint32) []byte {
	return append(meta(metaUser), isNot(native.AppendUint32(nil, id)...)...)
}
func protocol(which byte) []byte { return append(meta(metaProtocol), is(which)...) }
func dnsPort() []byte            { return append(payload(transportHeader, 2, 2), is(short(53)...)...) }
func notEcho() []byte            { return append(payload(transportHeader, 0, 1), isNot(128)...) }

func notConnecting() []byte {
	return slices.Concat(payload(transportHeader, 13, 1), mask([]byte{syn | ack}), isNot(syn))
}

func destination(network netip.Prefix) []byte {
	family, offset, bits := byte(2), 16, network.Addr().BitLen()
	if bits == 128 {
		family, offset = 10, 24
	}
	return slices.Concat(meta(metaFamily), is(family),
		payload(ipHeader, offset, bits/8), mask(net.CIDRMask(network.Bits(), bits)), is(network.Masked().Addr().AsSlice()...))
}

// These act on them.

var accept, drop = verdict(number(1, 1)), verdict(number(1, 0))

func jump(chain string) []byte { return verdict(number(1, -3), text(2, chain)) }

func verdict(attributes ...[]byte) []byte {
	return expression("immediate", number(1, 0), nest(2, nest(2, attributes...)))
}

func logAs(label string) []byte {
	return expression("log", attribute(1, short(logGroup)), text(2, label))
}

// subscription asks for the start of each logged packet, at once.
func subscription() []byte {
	const bind, copyPacket, size = 1, 2, 2048
	return message(nflog<<8|1, 0, 0, logGroup,
		attribute(1, []byte{bind}), attribute(2, binary.BigEndian.AppendUint32(nil, size), []byte{copyPacket, 0}), number(5, 1))
}

// loggedPackets yields the label and content of each packet in the log's messages.
func loggedPackets(messages []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		const headers, kindPayload, kindPrefix = 20, 9, 10
		for len(messages) >= headers {
			size := int(native.Uint32(messages))
			if size < headers || size > len(messages) {
				return
			}
			values := attributes(messages[headers:size])
			if !yield(string(bytes.TrimRight(values[kindPrefix], "\x00")), values[kindPayload]) {
				return
			}
			messages = after(messages, size)
		}
	}
}

func attributes(list []byte) map[uint16][]byte {
	values := map[uint16][]byte{}
	for len(list) >= 4 {
		size := int(native.Uint16(list))
		if size < 4 || size > len(list) {
			break
		}
		values[native.Uint16(list[2:])], list = list[4:size], after(list, size)
	}
	return values
}

// after returns what follows an item of some size, and its padding.
func after(list []byte, size int) []byte { return list[min((size+3)&^3, len(list)):] }
