// OpenSSL's objects, each with an owner.
#pragma once

#include <openssl/pem.h>

#include <memory>
#include <string>

namespace fairshare {

template <auto Free>
struct Freeing {
  template <typename T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};
using Bio = std::unique_ptr<BIO, Freeing<BIO_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, Freeing<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, Freeing<X509_free>>;

inline Bio BioOver(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Null if there is no more.
inline Certificate NextCertificate(const Bio& pem) {
  return Certificate(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr));
}

// An encrypted key fails rather than prompts.
inline PrivateKey ParseKey(const std::string& pem) {
  return PrivateKey(PEM_read_bio_PrivateKey(
      BioOver(pem).get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr));
}

}  // namespace fairshare
