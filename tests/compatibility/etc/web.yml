basic_auth_users:
  # The password is "example".
  prometheus: $2b$04$AIlv66yPWJ9u7/Gej2Tw5.Ijsz3jggDwlvp0zttzTHuKUlCaiHGsa
