#!/bin/bash
grep -oh '[^ ,]*@[^ ,]*' lists/* | tr A-Z a-z | sort -u >contacts.txt
