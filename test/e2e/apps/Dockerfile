FROM node:24-slim
COPY . /apps
WORKDIR /apps
USER 1000
