# A user moved a message out of Junk. Throwing it away, or to another Junk folder, teaches nothing.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

if environment :matches "imap.mailbox" [
  "*Trash*", "*Deleted*", "Bin", "*Junk*", "*Spam*",
  "*已删除*", "*已刪除*", "*刪除的*", "*垃圾*", "*废件*", "*废纸篓*", "*回收站*"
] {
  stop;
}
if environment :matches "imap.user" "*" {
  pipe :copy "postlion-report" ["ham", "${1}"];
}
