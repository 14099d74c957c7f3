package network

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/sandbox"
)

// bundleVariables returns those that name a file of trusted certificates. Each is read on the host and set inside.
func (h *host) bundleVariables() []string { return builtin.Or(h.Ecosystems).Variables.Certificates }

// hashedName is how OpenSSL names the certificates of a folder.
var hashedName = regexp.MustCompile(`^[0-9a-f]{8}\.\d+$`)

// carryCertificates hands on what the system trusts and what the user's settings add, once each.
// As for the tools themselves, a variable that names no file adds nothing.
func (h *host) carryCertificates() {
	files := h.caFiles
	for _, name := range h.bundleVariables() {
		files = append(files, h.Env[name])
	}
	for _, dir := range filepath.SplitList(h.Env["SSL_CERT_DIR"]) {
		if dir == "/etc/ssl/certs" {
			continue // The system's bundle is made from it.
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if hashedName.MatchString(entry.Name()) {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	all := systemCertificates(h.Home)
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		data, _ := os.ReadFile(file)
		all = append(all, decodeCertificates(data)...)
	}
	slices.SortFunc(all, bytes.Compare)
	if h.roots = slices.DeleteFunc(slices.CompactFunc(all, bytes.Equal), damaged); len(h.roots) == 0 {
		return
	}
	h.inside.Files["ca.pem"], h.inside.Files["java/cacerts"] = bundle(h.roots), trustStore(h.roots)
	for _, name := range h.bundleVariables() {
		h.inside.Env[name] = sandbox.Etc + "/ca.pem"
	}
}

// damaged reports whether der is no certificate. One such entry makes OpenSSL and the JVM refuse
// a whole store. Both accept a negative serial number, which some company CAs have.
func damaged(der []byte) bool {
	_, err := x509.ParseCertificate(der)
	return err != nil && !strings.Contains(err.Error(), "negative serial number")
}

// decodeCertificates reads a PEM bundle or one DER certificate. Keys beside them are left behind.
func decodeCertificates(data []byte) (ders [][]byte) {
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte(bom))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			ders = append(ders, block.Bytes)
		}
	}
	if ders == nil && !damaged(data) {
		return [][]byte{data}
	}
	return ders
}

func bundle(ders [][]byte) []byte {
	var out bytes.Buffer
	for _, der := range ders {
		_ = pem.Encode(&out, &pem.Block{Type: "CERTIFICATE", Bytes: der}) // A Buffer takes every write.
	}
	return out.Bytes()
}

// trustStore writes a JKS file, which every JDK reads, with the customary password. The format
// is that of sun.security.provider.JavaKeyStore.
func trustStore(ders [][]byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var out []byte
	number := func(n uint32) { out = binary.BigEndian.AppendUint32(out, n) }
	text := func(s string) { out = append(binary.BigEndian.AppendUint16(out, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(uint32(len(ders)))
	for i, der := range ders {
		number(trustedCertificate)
		text(fmt.Sprint("host-", i))
		out = binary.BigEndian.AppendUint64(out, 0) // when it was added
		text("X.509")
		number(uint32(len(der)))
		out = append(out, der...)
	}
	digest := sha1.New()
	for _, letter := range []byte("changeit") {
		digest.Write([]byte{0, letter})
	}
	digest.Write([]byte("Mighty Aphrodite"))
	digest.Write(out)
	return digest.Sum(out)
}
