// Writes protobuf's encoding straight from the core's values, for the few messages that every grant
// needs. Filling a generated message first costs as much as the grant. As in proto3, a field with
// its default value is left out.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"
#include "resources/amounts.h"

namespace fairshare {

class Wire {
 public:
  // Appends to `out`, which holds slack until this is destroyed.
  explicit Wire(std::string& out) : out_(out), first_(out.size()), at_(End()), end_(End()) {}
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { out_.resize(size()); }

  size_t size() const { return at_ - Begin(); }

  [[gnu::always_inline]] void Varint(uint64_t value) {
    Reserve(kLongestVarint);
    at_ = WriteVarint(value, at_);
  }

  void Bytes(absl::string_view bytes) {
    Reserve(bytes.size());
    at_ = std::copy_n(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), at_);
  }

  // The size of what `write` writes, plus `extra`, and then that.
  template <typename Writer>
  void Sized(const Writer& write, uint64_t extra = 0) {
    Varint(0);
    const size_t start = size();
    write();
    const size_t bytes = size() - start;
    if (const size_t more = Stream::VarintSize64(bytes + extra) - 1; more > 0) {
      Reserve(more);
      std::memmove(Begin() + start + more, Begin() + start, bytes);
      at_ += more;
    }
    WriteVarint(bytes + extra, Begin() + start - 1);
  }

  // Any integer, enum or bool.
  template <typename Value>
  [[gnu::always_inline]] void Integer(int field, Value value) {
    if (value != Value{}) Present(field, static_cast<uint64_t>(value));
  }
  // Written even if it is 0, as an optional or repeated field needs.
  [[gnu::always_inline]] void Present(int field, uint64_t value) {
    Reserve(2 * kLongestVarint);
    at_ = WriteVarint(value, WriteVarint(Tag(field, kVarint), at_));
  }

  // Written even if it is 0, as an optional field needs.
  [[gnu::always_inline]] void Fixed64(int field, int64_t value) {
    Reserve(2 * kLongestVarint);
    at_ = Stream::WriteLittleEndian64ToArray(value, WriteVarint(Tag(field, kFixed64), at_));
  }
  [[gnu::always_inline]] void Double(int field, double value) {
    Fixed64(field, std::bit_cast<int64_t>(value));
  }

  [[gnu::always_inline]] void Text(int field, absl::string_view text) {
    if (!text.empty()) Element(field, text);
  }
  // Written even if it is empty, as a repeated field needs.
  [[gnu::always_inline]] void Element(int field, absl::string_view text) {
    Reserve(2 * kLongestVarint + text.size());
    at_ = WriteVarint(text.size(), WriteVarint(Tag(field, kSized), at_));
    at_ = std::copy_n(reinterpret_cast<const uint8_t*>(text.data()), text.size(), at_);
  }

  template <typename Writer>
  void Nested(int field, const Writer& write) {
    Varint(Tag(field, kSized));
    Sized(write);
  }

  void Amounts(int field, const NamedAmounts& amounts) {
    for (const auto& entry : amounts) {
      Nested(field, [&] {
        Text(1, entry.first);
        Double(2, entry.second);
      });
    }
  }

  // The entries of a map of texts.
  template <typename Pairs>
  void Texts(int field, const Pairs& texts) {
    const auto size_of = [](absl::string_view text) {
      return 1 + Stream::VarintSize64(text.size()) + text.size();
    };
    for (const auto& [key, value] : texts) {
      Varint(Tag(field, kSized));
      Varint(size_of(key) + size_of(value));
      Element(1, key);
      Element(2, value);
    }
  }

  // The fields that are set in `message` join those of the message being written.
  void Merge(const google::protobuf::MessageLite& message) {
    Reserve(message.ByteSizeLong());
    at_ = message.SerializeWithCachedSizesToArray(at_);
  }

 private:
  using Stream = google::protobuf::io::CodedOutputStream;
  static constexpr size_t kLongestVarint = 10;

  // The wire types of protobuf's encoding.
  enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2 };
  static constexpr uint32_t Tag(uint32_t field, Type type) { return field << 3U | type; }

  [[gnu::always_inline]] static uint8_t* WriteVarint(uint64_t value, uint8_t* at) {
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<uint8_t>(value | 0x80);
    *at = static_cast<uint8_t>(value);
    return at + 1;
  }

  uint8_t* Begin() const { return reinterpret_cast<uint8_t*>(out_.data()); }
  uint8_t* End() const { return Begin() + out_.size(); }

  [[gnu::always_inline]] void Reserve(size_t bytes) {
    if (static_cast<size_t>(end_ - at_) < bytes) [[unlikely]]
      Grow(bytes);
  }

  [[gnu::noinline]] void Grow(size_t bytes) {
    constexpr size_t kLeastSlack = 384;
    const size_t written = size();
    out_.resize(written + std::max({bytes, kLeastSlack, (written - first_) / 4}));
    at_ = Begin() + written;
    end_ = End();
  }

  std::string& out_;
  size_t first_;
  uint8_t* at_;
  uint8_t* end_;
};

}  // namespace fairshare
