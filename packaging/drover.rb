class Drover < Formula
  desc "Run coding agents on your laptop and on any box you can ssh to"
  homepage "@HOMEPAGE@"
  version "@VERSION@"
  license "MIT"

  on_macos do
    on_arm do
      url "@URL@/drover-@VERSION@-aarch64-macos.tar.gz"
      sha256 "@aarch64-macos@"
    end

    on_intel do
      url "@URL@/drover-@VERSION@-x86_64-macos.tar.gz"
      sha256 "@x86_64-macos@"
    end
  end

  on_linux do
    on_arm do
      url "@URL@/drover-@VERSION@-aarch64-linux.tar.gz"
      sha256 "@aarch64-linux@"
    end

    on_intel do
      url "@URL@/drover-@VERSION@-x86_64-linux.tar.gz"
      sha256 "@x86_64-linux@"
    end
  end

  def install
    bin.install Dir["bin/*"]
    man1.install Dir["share/man/man1/*"]
    doc.install Dir["share/doc/drover/*"]
    bash_completion.install "share/bash-completion/completions/drover"
    fish_completion.install "share/fish/vendor_completions.d/drover.fish"
    zsh_completion.install "share/zsh/site-functions/_drover"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/drover --version")
  end
end
