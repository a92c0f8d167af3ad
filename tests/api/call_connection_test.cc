// Unary calls without gRPC's channel, against the real daemon and against peers that misbehave.
#include "api/call_connection.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <future>

#include "api/certificates.h"
#include "base/address.h"
#include "base/limits.h"
#include "server/daemon_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

// The kernel completes connections to it, whether or not anybody accepts them.
class Listener {
 public:
  Listener() {
    sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof place;
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&place), size), 0);
    EXPECT_EQ(listen(socket_.get(), 1), 0);
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&place), &size);
    address_ = absl::StrCat("127.0.0.1:", ntohs(place.sin_port));
  }
  int Accept() const { return accept(socket_.get(), nullptr, nullptr); }
  const std::string& address() const { return address_; }

 private:
  FileHandle socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string address_;
};

constexpr Pings kPatientPings = {absl::Minutes(1), absl::Minutes(1)};

absl::Status AskCluster(CallConnection& connection, absl::Duration timeout) {
  const v1::GetClusterRequest request;
  v1::GetClusterResponse response;
  return connection.Call({v1::MethodPath(&request, &response), "", request, timeout}, response);
}

TEST(CallConnection, APeerThatSaysNothingIsFoundOutByAPingOrByTheDeadline) {
  const Listener silent;
  const Pings eager = {absl::Milliseconds(1), absl::Milliseconds(200)};
  EXPECT_TRUE(
      Fails(AskCluster(*CallConnection::Open(silent.address(), {}, eager).value(), absl::Hours(1)),
            absl::StatusCode::kUnavailable, "ping"));
  const auto connection = CallConnection::Open(silent.address(), {}, kPatientPings).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(AskCluster(*connection, absl::Milliseconds(1))));
  EXPECT_TRUE(connection->has_given_up());
}

TEST(CallConnection, AWebServerIsNoDaemon) {
  const Listener web;
  const auto connection = CallConnection::Open(web.address(), {}, kPatientPings).value();
  const FileHandle peer(web.Accept());
  constexpr absl::string_view kAnswer = "HTTP/1.1 400 Bad Request\r\n\r\n";
  ASSERT_EQ(send(peer.get(), kAnswer.data(), kAnswer.size(), 0), kAnswer.size());
  EXPECT_TRUE(absl::IsUnavailable(AskCluster(*connection, absl::Hours(1))));
}

using UnaryCalls = DaemonTest;

TEST_F(UnaryCalls, ARefusalArrivesWithItsTextWhole) {
  EXPECT_TRUE(
      Fails(RPC(GetApp, "name: '100%41 größe'"), absl::StatusCode::kNotFound, "100%41 größe"));
}

TEST_F(UnaryCalls, MessagesMayBeLargerThanAWindowButNotThanTheLimit) {
  auto submission = FromText<v1::SubmitAppRequest>(
      "name: 'big' requests {count: 1 resources {key: 'cpu' value: 1} command {arguments: 'x'}}");
  const std::string text(100'000, 'a');
  submission.mutable_requests(0)->mutable_command()->add_arguments(text);
  ASSERT_TRUE(IsOk(client().Call<v1::SubmitAppResponse>(submission)));
  EXPECT_EQ(RPC(GetApp, "name: 'big'")->requests(0).request().command().arguments(1), text);
  submission.set_name(std::string(limits::kMessageBytes, 'a'));
  EXPECT_TRUE(absl::IsResourceExhausted(client().Call<v1::SubmitAppResponse>(submission).status()));
  EXPECT_TRUE(IsOk(RPC(GetApp, "name: 'big'")));
}

TEST_F(UnaryCalls, WhatIsAskedAheadAnswersOnlyTheSameCallAndOnlyOnce) {
  // A submission shows how often it was sent, in whatever order the daemon takes the calls.
  const auto ahead = FromText<v1::SubmitAppRequest>("name: 'ahead' requests {count: 1}");
  client().AskAhead<v1::SubmitAppResponse>(ahead);
  EXPECT_EQ(Submit(1).name(), "job");
  EXPECT_EQ(client().Call<v1::SubmitAppResponse>(ahead)->app().name(), "ahead");
  EXPECT_EQ(RPC(ListApps, "")->apps_size(), 2);
  EXPECT_EQ(client().Call<v1::SubmitAppResponse>(ahead)->app().id(), 3);
}

TEST_F(UnaryCalls, CopiesOfAClientMayCallAtOnce) {
  std::vector<std::future<bool>> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.push_back(std::async(std::launch::async, [copy = client(), i]() mutable {
      bool is_own = true;
      for (int call = 0; call < 25; ++call) {
        const std::string name = absl::StrCat("app-", i, "-", call);
        is_own &=
            Fails(RPC_AS(copy, GetApp, "name: '" + name + "'"), absl::StatusCode::kNotFound, name);
      }
      return is_own;
    }));
  }
  for (std::future<bool>& caller : callers) EXPECT_TRUE(caller.get());
}

TEST_F(UnaryCalls, TheDaemonsCertificateMustBeForTheNameThatWasAskedFor) {
  const Identity authority = MakeAuthority(absl::Hours(1)).value();
  const Identity server =
      IssueForServer(authority, {"head.example.org", "127.0.0.2"}, absl::Hours(1)).value();
  const ScratchDirectory files;
  Restart({.tls = server,
           .certificate_file = files.Write("server.crt", server.certificate),
           .key_file = files.Write("server.key", server.key)});
  const auto ask = [&](const std::string& trusted, const std::string& name) {
    ClientOptions options = client().options();
    options.channel = {.tls = true, .authority = trusted, .server_name = name};
    options.patience = absl::ZeroDuration();
    return RPC_AS(Client(options), GetCluster, "").status();
  };
  const std::string stranger = MakeAuthority(absl::Hours(1))->certificate;
  EXPECT_TRUE(IsOk(ask(authority.certificate, "head.example.org")));
  EXPECT_TRUE(IsOk(ask(stranger + authority.certificate, "127.0.0.2")));
  EXPECT_TRUE(IsOk(ask(server.certificate, "head.example.org.")));
  EXPECT_THAT(ask(authority.certificate, "").message(), HasSubstr("IP address mismatch"));
  for (const char* const name : {"other.example.org", ".example.org", "[]"})
    EXPECT_TRUE(absl::IsUnavailable(ask(authority.certificate, name))) << name;
  EXPECT_TRUE(absl::IsUnavailable(ask(stranger, "head.example.org")));
  EXPECT_TRUE(absl::IsUnavailable(ask("", "head.example.org")));
}

}  // namespace
}  // namespace fairshare
