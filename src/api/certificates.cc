#include "api/certificates.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/openssl.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

Certificate ParseCertificate(const std::string& pem) { return NextCertificate(BioOver(pem)); }

template <typename Write>
std::string Written(const Write& write) {
  const Bio memory(BIO_new(BIO_s_mem()));
  write(memory.get());
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory.get(), &data));
  return {data, size};
}

bool AddExtensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::ranges::all_of(extensions, [&](const auto& wanted) {
    const std::unique_ptr<X509_EXTENSION, Freeing<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
    return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
  });
}

// With no authority it signs itself.
absl::StatusOr<Identity> Issue(const Identity* authority, const std::string& name,
                               absl::Duration lifetime, Extensions extensions) {
  const PrivateKey key(EVP_EC_gen("P-256"));
  const Certificate certificate(X509_new());
  const Certificate parent =
      authority != nullptr ? ParseCertificate(authority->certificate) : nullptr;
  const PrivateKey parent_key = authority != nullptr ? ParseKey(authority->key) : nullptr;
  X509* const made = certificate.get();
  X509* const issuer = authority != nullptr ? parent.get() : made;
  const std::unique_ptr<BIGNUM, Freeing<BN_free>> serial(BN_new());
  extensions.insert(extensions.end(), {{NID_subject_key_identifier, "hash"},
                                       {NID_authority_key_identifier, "keyid"}});
  const int64_t seconds = absl::ToInt64Seconds(lifetime);
  constexpr int64_t kDay = 86'400;
  const bool ok =
      key != nullptr && issuer != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
      // Valid from yesterday, for machines whose clocks are behind.
      X509_gmtime_adj(X509_getm_notBefore(made), -kDay) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(made), static_cast<int>(seconds / kDay), seconds % kDay,
                       nullptr) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(made, key.get()) == 1 && AddExtensions(made, issuer, extensions) &&
      X509_sign(made, authority != nullptr ? parent_key.get() : key.get(), EVP_sha256()) > 0;
  if (!ok)
    return WrongState("cannot make a certificate for ", Quoted(name), ": ",
                      absl::NullSafeStringView(ERR_reason_error_string(ERR_get_error())));
  return Identity{Written([&](BIO* out) { PEM_write_bio_X509(out, made); }), Written([&](BIO* out) {
                    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                  })};
}

Extensions LeafExtensions(const char* purpose) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, purpose}};
}

absl::StatusOr<std::string> AlternativeName(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1 ||
      inet_pton(AF_INET6, host.c_str(), &address) == 1)
    return "IP:" + host;
  const auto is_legal = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '-' || letter == '.' || letter == '_' ||
           letter == '*';
  };
  if (host.empty() || !std::ranges::all_of(host, is_legal))
    return Invalid(Quoted(host), " is not a host name or an IP address");
  return "DNS:" + host;
}

}  // namespace

absl::StatusOr<Identity> MakeAuthority(absl::Duration lifetime) {
  return Issue(nullptr, "fairshare CA", lifetime,
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign,cRLSign"}});
}

absl::StatusOr<Identity> IssueForServer(const Identity& authority,
                                        const std::vector<std::string>& hosts,
                                        absl::Duration lifetime) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    ASSIGN_OR_RETURN(names.emplace_back(), AlternativeName(host));
  }
  Extensions extensions = LeafExtensions("serverAuth");
  extensions.emplace_back(NID_subject_alt_name, absl::StrJoin(names, ","));
  return Issue(&authority, "fairshare daemon", lifetime, extensions);
}

absl::StatusOr<Identity> IssueForClient(const Identity& authority, const std::string& name,
                                        absl::Duration lifetime) {
  return Issue(&authority, name, lifetime, LeafExtensions("clientAuth"));
}

absl::StatusOr<std::string> ReadCertificate(const std::string& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadFile(path));
  const Certificate certificate = ParseCertificate(pem);
  if (certificate == nullptr) return Invalid(Printable(path), " is not a PEM certificate");
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0)
    return Invalid("the certificate ", Printable(path), " has expired");
  return pem;
}

absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path) {
  Identity identity;
  ASSIGN_OR_RETURN(identity.certificate, ReadCertificate(certificate_path));
  ASSIGN_OR_RETURN(identity.key, ReadFile(key_path));
  const PrivateKey key = ParseKey(identity.key);
  if (key == nullptr)
    return Invalid(Printable(key_path), " is not a PEM private key without a password");
  if (X509_check_private_key(ParseCertificate(identity.certificate).get(), key.get()) != 1) {
    return Invalid(Printable(key_path), " is not the key of ", Printable(certificate_path));
  }
  return identity;
}

std::vector<std::string> HostsOf(const std::string& certificate) {
  std::vector<std::string> hosts;
  const Certificate parsed = ParseCertificate(certificate);
  if (parsed == nullptr) return hosts;
  const std::unique_ptr<GENERAL_NAMES, Freeing<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(parsed.get(), NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* const name = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type == GEN_IPADD) {
      const int bytes = ASN1_STRING_length(name);
      if (bytes != sizeof(in_addr) && bytes != sizeof(in6_addr)) continue;
      const bool is_v4 = bytes == sizeof(in_addr);
      std::array<char, INET6_ADDRSTRLEN> text{};
      inet_ntop(is_v4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(name), text.data(), text.size());
      hosts.emplace_back(text.data());
    }
    if (type == GEN_DNS)
      hosts.emplace_back(reinterpret_cast<const char*>(ASN1_STRING_get0_data(name)),
                         ASN1_STRING_length(name));
  }
  return hosts;
}

std::string FirstHostOf(const std::string& certificate) {
  const std::vector<std::string> hosts = HostsOf(certificate);
  if (hosts.empty()) return "";
  return absl::StrContains(hosts[0], ':') ? "[" + hosts[0] + "]"
                                          : absl::StrReplaceAll(hosts[0], {{"*", "any"}});
}

}  // namespace fairshare
