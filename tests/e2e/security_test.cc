#include <csignal>

#include "base/files.h"
#include "e2e/binary_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

class Security : public BinaryTest {
 protected:
  // With no home of the daemon's, and so none of its notes.
  Outcome RunElsewhere(Words arguments) const {
    arguments.insert(arguments.begin(), BINARY);
    return Process(arguments, {"HOME=" + files.PathOf("elsewhere")}).Wait();
  }
};

TEST_F(Security, TheDaemonsAccountNeedsNoFlagsAndOthersOneConfigFile) {
  Serve({"--data-dir", files.PathOf("custom"), "--log-level", "debug"});
  const std::string server = std::exchange(address, "");
  const std::string secret =
      Output({"token", "create", "ana", "--groups", "ml", "--expires", "1d"});
  EXPECT_THAT(RunElsewhere({"apps", "--server", server}).err, HasSubstr("needs a token"));

  ASSERT_TRUE(IsOk(MakePrivateDirectory(files.PathOf("elsewhere/.config/fairshare"))));
  files.Write("elsewhere/.config/fairshare/config.yaml", "server: " + server + "\n");
  files.Write("elsewhere/.config/fairshare/token", "\xEF\xBB\xBF" + secret + "\r\n");
  EXPECT_EQ(RunElsewhere({"submit", "--room-only"}).out, "1\n");
  EXPECT_THAT(Output({"apps"}), HasSubstr(" ana "));
  EXPECT_THAT(RunElsewhere({"token", "list"}).err, HasSubstr("has the role user"));
  Output({"token", "revoke", "ana"});

  daemon->Signal(SIGKILL);
  const std::string random_part = secret.substr(secret.size() - 33, 32);
  EXPECT_THAT(daemon->Wait().err + ReadFile(files.PathOf("custom/fairshare.db-wal")).value(),
              testing::Not(HasSubstr(random_part)));
  address = server;
  Serve({"--data-dir", files.PathOf("custom")});
  EXPECT_THAT(RunElsewhere({"apps"}).err, HasSubstr("revoked"));
}

TEST_F(Security, BeyondLoopbackNeedsTls) {
  EXPECT_TRUE(Exits(1, {"serve", "--listen", "0.0.0.0:0"}, "--insecure-no-tls"));
  EXPECT_TRUE(Exits(1, {"serve", "--listen", ":0"}, "tls init"));
}

TEST_F(Security, AJoinLineNamesTheFirstHostThoughItIsAnAddress) {
  for (const auto& [given, named] :
       {std::pair("192.0.2.7", "192.0.2.7"), {"2001:db8::7", "[2001:db8::7]"}}) {
    const std::string folder = files.PathOf(given);
    Output({"tls", "init", "--data-dir", folder, "--hosts", absl::StrCat(given, ",head.example")});
    address.clear();
    Serve({"--data-dir", folder});
    const Outcome made = Run({"token", "create", "n", "--role", "node", "--file", folder + "/n"});
    EXPECT_THAT(made.out + made.err, HasSubstr(absl::StrCat("--server ", named, ":")));
  }
}

TEST_F(Security, TlsAndClientCertificates) {
  Output({"tls", "init", "--hosts", "scheduler.example.org"});
  EXPECT_TRUE(Exits(1, {"tls", "init"}, "--renew"));
  EXPECT_THAT(Run({"tls", "init", "--renew"}).err, HasSubstr("valid for scheduler.example.org,"));
  Output({"tls", "client", "ana", "--out", files.PathOf("ana")});
  Output({"tls", "init", "--data-dir", files.PathOf("other")});
  EXPECT_TRUE(
      Exits(1, {"serve", "--tls-cert", data + "/tls/server.crt", "--tls-key", data + "/tls/ca.key"},
            "is not the key of"));
  Serve({"--tls-client-ca", data + "/tls/ca.crt"});
  Output({"apps"});

  const auto status_with = [&](Words flags) {
    flags.insert(flags.begin(),
                 {"apps", "--server", address, "--token-file", data + "/admin.token"});
    return RunElsewhere(flags).status;
  };
  const std::string certificate = files.PathOf("ana/ana.crt");
  const std::string key = files.PathOf("ana/ana.key");
  EXPECT_EQ(status_with(
                {"--ca-file", data + "/tls/ca.crt", "--cert-file", certificate, "--key-file", key}),
            0);
  EXPECT_EQ(status_with({"--ca-file", files.PathOf("other/tls/ca.crt"), "--cert-file", certificate,
                         "--key-file", key}),
            1);
  EXPECT_EQ(status_with({"--ca-file", data + "/tls/ca.crt"}), 1);
  EXPECT_EQ(status_with({}), 1);
}

}  // namespace
}  // namespace fairshare
