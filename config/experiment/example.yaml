# What `make run` trains: English to Spanish, from the interface strings of the Indico event manager (MIT licence,
# copyright CERN). It names only the data, and regraft chooses the rest.
data:
  source_lang: en
  target_lang: es
fetch:
  package: indico==3.3.14
  sha256: d98e030e0f21d22b9d9423d7cb3f9fca472ac5c2c4f3d8c5d7026ed3ed6c9811
  member: indico/translations/es_ES/LC_MESSAGES/messages-all.po
