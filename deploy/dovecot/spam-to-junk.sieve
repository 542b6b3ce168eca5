# Files mail that postlion tagged into Junk. Dovecot runs it for everyone as `sieve_before`.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
